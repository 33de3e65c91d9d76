#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "addon/glue.h"
#include "core/check/access.h"

namespace hostfence::addon {

// Reads what src/packet.ts has written, in the same order.
class Packet {
 public:
  explicit Packet(Napi::Value contents)
      : items_(toVector(contents.As<Napi::Array>().Get(1U), [](Napi::Value item) { return item; })),
        texts_(items_.size()),
        handles_(items_.size()) {
    const auto words = contents.As<Napi::Array>().Get(0U).As<Napi::Float64Array>();
    rest_ = {words.Data(), words.ElementLength()};
  }

  bool isDone() const { return rest_.empty(); }

  double real() {
    if (rest_.empty()) throw std::logic_error("a packet ends inside a record");
    return std::exchange(rest_, rest_.subspan(1)).front();
  }

  uint64_t count() {
    const double word = real();
    if (word >= 0 && word < 0x1p63) return static_cast<uint64_t>(word);
    throw std::invalid_argument("a size or offset is negative, or past 2^63");
  }

  bool flag() { return real() != 0; }
  Napi::Value item() { return items_.at(count()); }

  // An item that is a handle. Most are named many times, and asking Node for one is slow.
  template <typename T>
  T& object() {
    const uint64_t position = count();
    const Handle*& known = handles_.at(position);
    if (!known) known = &handleIn(items_[position]);
    return *static_cast<T*>(known->objectOf<T>().get());
  }

  // Each object of this type that `object` has given, once.
  template <typename T>
  std::vector<std::weak_ptr<T>> objectsRead() const {
    std::vector<std::weak_ptr<T>> objects;
    for (const Handle* handle : handles_) {
      if (handle && *handle->type == typeid(T))
        objects.push_back(std::static_pointer_cast<T>(handle->object));
    }
    return objects;
  }

  const Label& label() {
    const uint64_t position = count();
    std::optional<Label>& known = texts_.at(position);
    if (!known) known = Label::shared(toString(items_[position]));
    return *known;
  }

  const std::string& text() { return label().text(); }

  // All of an access but its buffer, as `putRange` in src/sanitize/packed-range.ts writes it.
  void readRange(Access& access) {
    access.mode = flag() ? Mode::Write : Mode::Read;
    access.label = label();
    access.op = label();
    const bool approximate = flag();
    const uint64_t offset = count();
    const uint64_t size = count();
    strides_.resize(count());
    for (Stride& stride : strides_) stride = {count(), count()};
    access.footprint = Footprint(offset, size, strides_);
    if (approximate) access.footprint = access.footprint.blurred();
  }

 private:
  std::span<const double> rest_;
  std::vector<Napi::Value> items_;
  std::vector<std::optional<Label>> texts_;
  std::vector<const Handle*> handles_;
  std::vector<Stride> strides_;
};

}  // namespace hostfence::addon
