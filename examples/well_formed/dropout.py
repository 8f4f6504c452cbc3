"""Copying is not natural for random terms: these two have one type and two meanings."""

import weaves as wv

repeat_then_drop = wv.reindex("n -> n 2") @ ("n 2" >> wv.dropout(0.5))
drop_then_repeat = ("n" >> wv.dropout(0.5)) @ wv.reindex("n -> n 2")
