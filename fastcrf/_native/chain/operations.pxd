from fastcrf._native.chain.scheduler cimport Scheduler
from job cimport Job


# The Operations that training and prediction also run.
cdef void find_scores(Scheduler, const Job *) noexcept nogil
cdef void find_losses(Scheduler, const Job *) noexcept nogil
cdef void find_best_path(Scheduler, const Job *) noexcept nogil
