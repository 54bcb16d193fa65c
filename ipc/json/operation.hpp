#pragma once

// Each operation is one function, and one line of the list at the end of its file.

#include <berth/producer.hpp>
#include <berth/scheduler.hpp>

#include <array>
#include <span>

#include "decode.hpp"
#include "encode.hpp"

namespace berth::json {

struct Context {
  Table table;
  Producer producer;
  Scheduler scheduler;
  NodeSet nodes{};  // This and `columns` are kept to reuse their memory.
  Columns columns{};

  // A program that speaks JSON cannot keep a PreparedRequest.
  PreparedRequest prepare(const Request& request) { return scheduler.prepare_cached(request); }
};

// An operation returns this, beside the fields that it writes.
struct Result {
  Version version = 0;
  bool aborts_batch = false;
};

struct Operation {
  std::string_view name;
  Result (*run)(Context&, const Fields&, JsonWriter&);
  std::string fields;  // The names that it takes, separated by spaces.
};

std::span<const Operation> asking_operations();
std::span<const Operation> placing_operations();
std::span<const Operation> telling_operations();

}  // namespace berth::json
