// Data in standard containers, in a container class of its own, and in two objects of one class.

#include <cstdio>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

constexpr size_t kWords = 1 << 21;
constexpr long kBooks = 60'000;

size_t scatter(size_t index, size_t count) {
  return index * 2654435761U % count;
}

}  // namespace

struct Book {
  long pages = 0;
  std::list<long> loans;
};

class Catalogue {
 public:
  void add(long id) {
    books_[id].loans.push_back(id);
    ids_["a title that is not short, " + std::to_string(id)] = id;
  }
  [[gnu::noinline]] long pages(long id) { return books_[id].pages + books_[id].loans.front(); }
  [[gnu::noinline]] long id_of(const std::string& title) const { return ids_.at(title); }

 private:
  std::unordered_map<long, Book> books_;
  std::map<std::string, long> ids_;
};

template <class T>
class Array {
 public:
  [[gnu::noinline]] explicit Array(size_t count) : start_(new T[count]()), end_(start_ + count) {}
  Array(const Array&) = delete;
  ~Array() { delete[] start_; }
  T& operator[](size_t index) { return start_[index]; }

 private:
  T* start_;
  T* end_;
};

class Shelf {
 public:
  [[gnu::noinline]] Shelf() : slots_(kWords) {}
  long& at(size_t index) { return slots_[index]; }

 private:
  std::vector<long> slots_;
};

struct Room {
  int floor = 0;
  std::vector<long> seats;
};

std::vector<long> visits;

int main() {
  Catalogue catalogue;
  for (long id = 0; id < kBooks; ++id) catalogue.add(id);
  long sum = 0;
  for (size_t i = 0; i < 60 * kBooks; ++i)
    sum += catalogue.pages(static_cast<long>(scatter(i, kBooks)));
  for (size_t i = 0; i < 3 * kBooks; ++i)
    sum += catalogue.id_of("a title that is not short, " + std::to_string(scatter(i, kBooks)));

  Array<long> fines(kWords);
  Array<long> dues(kWords);
  Shelf upper;
  Shelf lower;
  Room room;
  room.seats.resize(kWords);
  visits.resize(kWords);
  for (size_t i = 0; i < kWords; ++i) {
    sum += ++fines[scatter(i, kWords)] + ++dues[scatter(i + 1, kWords)];
    sum += ++upper.at(scatter(i + 2, kWords)) + ++lower.at(scatter(i + 3, kWords));
    sum += ++room.seats[scatter(i + 4, kWords)] + ++visits[scatter(i + 5, kWords)];
  }
  std::printf("%ld\n", sum);
}
