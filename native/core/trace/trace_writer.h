#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/json.h"
#include "core/check/finding.h"
#include "core/trace/trace_file.h"

namespace hostfence {

// Writes a checker's calls so that checking the trace gives the same findings. docs/traces.md has
// the format. Not thread-safe.
class TraceWriter {
 public:
  // An access needs these notes, besides its ranges, to be reported as it was live.
  struct Notes {
    std::span<const Finding> findings;  // The access's findings say which guard saw it.
    bool refused = false;
    bool raw = false;
    CallRef previousCall;
  };

  // Only a free on a stream needs version 2, which older releases cannot read.
  TraceWriter(TraceFile file, bool hasStreamFrees);

  void addBuffer(BufferId buffer, const std::string& name, uint64_t size);
  void forgetBuffer(BufferId buffer);
  void addStream(StreamId stream, const std::string& name);
  void closeStream(StreamId stream) { streams_.erase(stream); }

  // A free is an access too.
  void access(StreamId on, std::span<const Access> accesses, const Call& call, const Notes& notes);
  // Returns the event's number.
  uint64_t record(StreamId stream);
  void wait(StreamId on, uint64_t event);

  const std::string& path() const { return file_.path(); }
  uint64_t nextLine() const { return file_.lines() + 1; }

 private:
  struct Buffer {
    std::string key;
    bool isFreed = false;
  };

  // A trace tells streams apart by `key`, and a program may give two the same name.
  struct Stream {
    std::string key;
    std::string name;
  };

  json::Object startLine(const char* op, StreamId on) const;
  std::string rangeOf(const Access& access, std::span<const Finding> findings) const;

  TraceFile file_;
  std::unordered_map<BufferId, Buffer> buffers_;
  // A reader remembers each freed key until it is used again, so these are used first.
  std::vector<std::string> spareKeys_;
  std::unordered_map<StreamId, Stream> streams_;
  std::unordered_set<std::string> streamKeys_;
  uint64_t events_ = 0;
};

}  // namespace hostfence
