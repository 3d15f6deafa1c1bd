// The other unit of shapes.cpp. Only it says what an Opaque is.

struct Opaque {
  long hidden;
  long secret;
} the_opaque;

void escape(void* pointer) {
  (void)pointer;
}

void* find_order(long id) {
  return (void*)id;
}

int main(void) {
  return 0;
}
