// Functions whose accesses and allocations have known types. Tests read them, and never run them.

#include <cstdlib>
#include <list>
#include <memory>
#include <string>
#include <vector>

struct Order {
  long id;
  char note[100];
  double price;
  Order* next;
  int sizes[6];
};

namespace shop {
struct Tagged {
  long tag;
};
struct Book : Tagged {
  Order best;
  Order levels[4];
  std::vector<Order> rest;
  std::string title;
  long after_title;
};
}  // namespace shop

typedef struct {  // NOLINT: the C idiom is what is tested
  int kind;
  unsigned ready : 1;
  unsigned done : 1;
  unsigned : 6;
  unsigned level : 8;
  union {
    long integer;
    double real;
  };
} Value;

struct Header {
  long references;
  long kind;
};
struct Extended {
  Header header;
  long extra[2];
};
struct Text {
  long length;
  char bytes[1];
};
struct Opaque;
struct Twin {
  char bytes[sizeof(Order)];
};

Order* current;
Order table[64];

thread_local Order* own_order;

extern "C" {
void escape(void* pointer);
Order* find_order(long id);

double in_vector(const std::vector<Order>& orders) {
  double sum = 0;
  for (const Order& order : orders) sum += order.price;
  return sum;
}
double by_index(const Order* orders, const int* picks, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += orders[picks[i]].price;
  return sum;
}
long chained(const Order* order) {
  return order->next->next->id;
}
long nested(const shop::Book* book, long i) {
  return book->tag + book->best.id + book->levels[i].sizes[i] + book->after_title;
}
long overlapping(const Value* value) {
  return value->integer + value->ready;
}
long from_global() {
  return current->id;
}
double from_table(long i) {
  return table[i].price;
}
long from_thread_local() {
  return own_order->id;
}
long from_call() {
  return find_order(1)->id;
}
long on_stack() {
  Order local;
  escape(&local);
  return local.id;
}
long past_the_end(const Header* header) {
  return reinterpret_cast<const Extended*>(header)->extra[1];
}
long by_byte_offset(const Header* header, long offset) {
  return *reinterpret_cast<const long*>(reinterpret_cast<const char*>(header) + offset);
}
long untyped(void* pointer) {
  return static_cast<long*>(pointer)[3];
}
char flexible(const Text* text, long i) {
  return text->bytes[i + 20];
}
long declared_only(Opaque* opaque) {
  return reinterpret_cast<long*>(opaque)[1];
}

[[gnu::noinline]] void* xmalloc(size_t size) {
  void* block = std::malloc(size);
  if (block == nullptr) std::abort();
  return block;
}
void new_order() {
  current = new Order;
}
void malloc_orders(size_t count) {
  auto* orders = static_cast<Order*>(std::malloc(count * sizeof(Order)));
  escape(orders);
  escape(&orders[count - 1].price);
}
void wrapped_order(Order* last) {
  last->next = static_cast<Order*>(xmalloc(sizeof(Order)));
}
Header* larger_than_its_pointer() {
  auto* header = static_cast<Header*>(std::malloc(sizeof(Extended)));
  escape(header);
  return header;
}
void vector_of_orders(size_t count) {
  std::vector<Order> orders(count);
  escape(orders.data());
}
void vector_of_twins(size_t count) {
  std::vector<Twin> twins(count);
  escape(twins.data());
}
void list_of_orders(std::list<Order>& orders) {
  orders.emplace_back();
}
void shared_order(std::shared_ptr<Order>& order) {
  order = std::make_shared<Order>();
}
void unique_order(std::unique_ptr<Order>& order) {
  order = std::make_unique<Order>();
}
}
