#pragma once

#include "attach/runtime/model/transfers.h"

// A driver pins the source of a large upload. If that is a file mapping, a machine with unified
// memory then holds the model twice. So such an upload is made in pieces, from the slots of the
// stream's ring.
namespace hostfence::runtime {

// Returns whether it has made the copy. The caller does not hold the lock.
bool stageIfMapped(ApiCall& call, const Copy& copy, OnStream on);
// Whether this thread is uploading such a piece, whose source is a slot already.
bool isUploadingPiece();

}  // namespace hostfence::runtime
