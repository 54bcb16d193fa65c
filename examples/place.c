/* Places a container through the C interface.
 *
 *   cc place.c $(pkg-config --cflags --libs berth) -o place && ./place demo */

#include <berth/berth.h>

#include <stdio.h>
#include <stdlib.h>

static void check(berth_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", berth_error_message(error));
  berth_error_free(error);
  exit(2);
}

int main(int argc, char** argv) {
  berth_table* table = NULL;
  berth_client* client = NULL;
  berth_request* request = NULL;
  const berth_placement* placement = NULL;

  check(berth_table_open(argc > 1 ? argv[1] : "demo", false, &table));
  check(berth_client_new(table, &client));
  check(berth_prepare(client, "{\"app\":\"c\",\"tags\":[\"db\"],\"expression\":\"notin,rack,db\"}",
                      &request));
  check(berth_place(client, request, 1, NULL, NULL, 0, &placement));
  const bool placed = placement->placed;
  if (placed) {
    printf("placed on %s\n", placement->nodes[0]);
  } else {
    fputs(placement->explanation, stdout);
  }

  berth_request_free(request);
  berth_client_free(client);
  berth_table_free(table);
  return placed ? 0 : 1;
}
