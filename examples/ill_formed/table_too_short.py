"""Breaks W-INDEX. Nothing says that the table has a row for every token."""

import weaves as wv


@wv.term("rows d, int<vocab> n -> n d")
def lookup(table, ids):
    return table[ids]
