"""The cross-check: a compiled module, judged against the semantics."""

from weaves.runtime.crosscheck.procedure import crosscheck
from weaves.runtime.crosscheck.report import CrosscheckReport, Mismatch

__all__ = ["CrosscheckReport", "Mismatch", "crosscheck"]
