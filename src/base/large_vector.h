#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace memprof {

/// A vector of plain values for tables that may grow to many megabytes. Filling such a table is
/// mostly the work of its page faults, above all in a virtual machine. `realloc` moves the pages of
/// a large block instead of copying it to fresh ones, so each is faulted in only once.
template <class T>
class LargeVector {
 public:
  static_assert(std::is_trivially_copyable_v<T>);

  LargeVector() = default;
  explicit LargeVector(size_t size) { resize(size); }
  LargeVector(LargeVector&& other) noexcept { *this = std::move(other); }
  LargeVector& operator=(LargeVector&& other) noexcept {
    items_ = std::move(other.items_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  size_t size() const { return size_; }
  T* begin() { return items_.get(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return items_.get(); }
  const T* end() const { return begin() + size_; }
  T& operator[](size_t index) { return begin()[index]; }
  const T& operator[](size_t index) const { return begin()[index]; }

  void push_back(T item) {
    if (size_ == capacity_) [[unlikely]] {
      reserve(std::max<size_t>(2 * size_, 64));
    }
    std::construct_at(begin() + size_++, item);
  }
  void resize(size_t size) {
    reserve(size);
    if (size > size_) std::uninitialized_value_construct(end(), begin() + size);
    size_ = size;
  }
  void reserve(size_t capacity) {
    if (capacity <= capacity_) return;
    T* old = items_.release();
    T* moved = static_cast<T*>(::reallocarray(old, capacity, sizeof(T)));
    items_.reset(moved != nullptr ? moved : old);
    if (moved == nullptr) throw std::bad_alloc();
    capacity_ = capacity;
  }

 private:
  struct Free {
    void operator()(T* items) const { std::free(items); }
  };

  std::unique_ptr<T, Free> items_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace memprof
