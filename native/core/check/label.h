#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace hostfence {

// A string that thousands of accesses can carry. Copies of a long one that was made by `shared`
// have one text between them. Any other is copied, into memory that its target already has.
class Label {
 public:
  Label() = default;
  Label(std::string text) : own_(std::move(text)) {}
  Label(const char* text) : own_(text) {}

  Label(const Label&) = default;
  Label(Label&&) = default;
  Label& operator=(Label&&) = default;
  // The checker does this twice for each access, mostly over the same label of an earlier round.
  Label& operator=(const Label& other) {
    if (this == &other) return *this;
    if (own_.size() == other.own_.size()) {
      std::memcpy(own_.data(), other.own_.data(), own_.size());
    } else {
      own_ = other.own_;
    }
    if (shared_ != other.shared_) shared_ = other.shared_;
    return *this;
  }

  static Label shared(std::string text) {
    if (text.size() <= kLongestCopied) return {std::move(text)};
    Label label;
    label.shared_ = std::make_shared<const std::string>(std::move(text));
    return label;
  }

  Label& operator=(std::string_view text) {
    if (own_.size() == text.size() && !text.empty()) {
      std::memmove(own_.data(), text.data(), text.size());
    } else {
      own_ = text;
    }
    shared_.reset();
    return *this;
  }
  Label& operator=(const std::string& text) { return *this = std::string_view(text); }
  Label& operator=(const char* text) { return *this = std::string_view(text); }
  Label& operator+=(std::string_view text) {
    edit() += text;
    return *this;
  }
  void clear() {
    own_.clear();
    shared_.reset();
  }

  bool empty() const { return text().empty(); }
  const std::string& text() const { return shared_ ? *shared_ : own_; }
  // A function that appends to a string can append to a label.
  operator std::string&() { return edit(); }

 private:
  static constexpr size_t kLongestCopied = 64;

  std::string& edit() {
    if (shared_) own_ = *std::exchange(shared_, nullptr);
    return own_;
  }

  std::string own_;  // A label that is shared has no text of its own.
  std::shared_ptr<const std::string> shared_;
};

}  // namespace hostfence
