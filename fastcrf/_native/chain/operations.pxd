from fastcrf._native.chain.scheduler cimport Scheduler
from job cimport Job


cdef void find_scores(Scheduler, const Job *) noexcept nogil
cdef void find_log_z(Scheduler, const Job *) noexcept nogil
cdef void find_losses(Scheduler, const Job *) noexcept nogil
cdef void find_entropies(Scheduler, const Job *) noexcept nogil
cdef void find_samples(Scheduler, const Job *) noexcept nogil
cdef void find_best_path(Scheduler, const Job *) noexcept nogil
cdef void find_best_paths(Scheduler, const Job *) noexcept nogil
