#include "platform/windows/addon/job.h"

#include <array>

#include "platform/windows/handles.h"

namespace hostfence {

Job::Job(uint64_t process) : job_(owning(CreateJobObjectW(nullptr, nullptr))) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  // A program that asks to start a process outside its job would otherwise fail to start it.
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
  SetInformationJobObject(handleOf(job_), JobObjectExtendedLimitInformation, &limits,
                          sizeof limits);
  const File first = owning(OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, FALSE, process));
  if (first) AssignProcessToJobObject(handleOf(job_), handleOf(first));
}

std::vector<uint64_t> Job::processes() const {
  struct {
    DWORD assigned;
    DWORD listed;
    std::array<ULONG_PTR, 4096> ids;
  } list{};
  QueryInformationJobObject(handleOf(job_), JobObjectBasicProcessIdList, &list, sizeof list,
                            nullptr);
  return {list.ids.begin(), list.ids.begin() + list.listed};
}

void Job::end() const { TerminateJobObject(handleOf(job_), 1); }

}  // namespace hostfence
