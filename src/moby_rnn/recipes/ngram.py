"""The n-gram, which is fitted in one pass."""

from dataclasses import dataclass

from moby_rnn.models.ngram.kneser_ney import fit_ngram
from moby_rnn.models.ngram.trie import Ngram
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import register
from moby_rnn.settings import Order
from moby_rnn.support.errors import MobyError


@dataclass(frozen=True)
class Counted:
    order: Order = 7


def ngram(job: Job) -> Ngram:
    if job.parent:
        raise MobyError("an n-gram cannot continue from init_from: fit it on all the text at once")
    return fit_ngram(job.alphabet, job.ids, job.settings.block.order)


register("ngram", Ngram, block=Counted, fit=ngram)
