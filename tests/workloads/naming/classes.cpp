// Classes whose layout takes more than DWARF's offsets. For some members it prints the variable,
// the member's real offset in it, and the label that this byte should have.

#include <cstdio>

struct Shared {
  long hot;
  long cold[6];
};
struct Left : virtual Shared {
  long left;
};
struct Right : virtual Shared {
  long right;
};
struct Both : Left, Right {
  int own;
} both;
struct Further : Both {
  char more;
} further;

struct Reader {
  virtual void read() {}
};
struct Writer {
  virtual void write() {}
};
struct alignas(32) Wide {
  char wide;
};
struct Stream : virtual Reader, virtual Writer, virtual Wide, virtual Shared {
  short position;
} stream;

struct Tag {};
struct OtherTag : Tag {};
struct Point {
  long x;
};
struct Tagged : Point, OtherTag {
  long y;
} tagged;
struct Holder {
  long first;
  [[no_unique_address]] OtherTag allocator;
  long second;
} holder;

class Padded {
  virtual void act() {}

 public:
  int inner;
};
struct InPadding : Padded, virtual Tag, virtual Point {
  char outer;
} in_padding;

#define SHOW(variable, type, member)                     \
  std::printf(#variable " %td " #type "::" #member "\n", \
              reinterpret_cast<char*>(&variable.member) - reinterpret_cast<char*>(&variable))

int main() {
  SHOW(both, Both, left);
  SHOW(both, Both, right);
  SHOW(both, Both, own);
  SHOW(both, Both, hot);
  SHOW(both, Both, cold);
  SHOW(further, Further, more);
  SHOW(further, Further, hot);
  SHOW(stream, Stream, position);
  SHOW(stream, Stream, wide);
  SHOW(stream, Stream, hot);
  SHOW(tagged, Tagged, x);
  SHOW(holder, Holder, first);
  SHOW(holder, Holder, second);
  SHOW(in_padding, InPadding, inner);
  SHOW(in_padding, InPadding, outer);
  SHOW(in_padding, InPadding, x);
}
