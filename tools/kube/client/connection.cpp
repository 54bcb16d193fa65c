#include "connection.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <berth/error.hpp>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <new>
#include <utility>

namespace berth::kube {
namespace {

template <class Type>
Type* allocated(Type* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

template <class Value>
void set_option(CURL* easy, CURLoption option, Value value) {
  if (const CURLcode code = curl_easy_setopt(easy, option, value); code != CURLE_OK) {
    throw Error(ErrorCode::system, fmt::format("libcurl: {}", curl_easy_strerror(code)));
  }
}

void set_pem(CURL* easy, CURLoption for_file, CURLoption for_text, Pem pem) {
  curl_blob blob{.data = pem.text.data(), .len = pem.text.size(), .flags = CURL_BLOB_COPY};
  if (!pem.text.empty()) return set_option(easy, for_text, &blob);
  if (!pem.file.empty()) set_option(easy, for_file, pem.file.c_str());
}

void trust(CURL* easy, const Pem& authorities) {
  if (!authorities.empty()) {
    // Or the system's would count as well.
    set_option(easy, CURLOPT_CAINFO, nullptr);
    set_option(easy, CURLOPT_CAPATH, nullptr);
    return set_pem(easy, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB, authorities);
  }
  // These say where the system's are, to OpenSSL and to Go, but libcurl does not look.
  if (const char* file = std::getenv("SSL_CERT_FILE")) set_option(easy, CURLOPT_CAINFO, file);
  if (const char* folder = std::getenv("SSL_CERT_DIR")) set_option(easy, CURLOPT_CAPATH, folder);
}

// One request, from its start until it is destroyed.
class Transfer {
 public:
  Transfer(CURLM* multi, CURL* easy, const HttpRequest& request)
      : multi_(multi), easy_(easy), request_(request) {
    describe_request();
    set_callback(CURLOPT_PREREQFUNCTION, CURLOPT_PREREQDATA, on_connected);
    set_callback(CURLOPT_HEADERFUNCTION, CURLOPT_HEADERDATA, on_header);
    set_callback(CURLOPT_WRITEFUNCTION, CURLOPT_WRITEDATA, on_body);
    curl_multi_add_handle(multi_, easy_);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, easy_); }

  TransferResult run(const std::stop_token& stop) {
    const std::stop_callback interrupt(stop, [this] { curl_multi_wakeup(multi_); });
    while (!stop.stop_requested() && advance() && Clock::now() < deadline_) wait();
    if (thrown_) std::rethrow_exception(thrown_);
    int others = 0;
    const CURLMsg* done = curl_multi_info_read(multi_, &others);
    return result_of(done == nullptr ? CURLE_OPERATION_TIMEDOUT : done->data.result);
  }

 private:
  using Clock = std::chrono::steady_clock;
  using List = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

  void describe_request() {
    for (const std::string& header : request_.headers) add(headers_, header);
    add(headers_, "Expect:");  // no round trip before the body
    if (!request_.connect_to.empty()) add(routes_, "::" + request_.connect_to);
    set_option(easy_, CURLOPT_HTTPHEADER, headers_.get());
    set_option(easy_, CURLOPT_CONNECT_TO, routes_.get());
    set_option(easy_, CURLOPT_URL, request_.url.c_str());
    set_option(easy_, CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    if (request_.body.empty()) return set_option(easy_, CURLOPT_HTTPGET, 1L);
    set_option(easy_, CURLOPT_POSTFIELDSIZE, static_cast<long>(request_.body.size()));
    set_option(easy_, CURLOPT_POSTFIELDS, request_.body.c_str());
  }

  static void add(List& list, const std::string& item) {
    curl_slist* first = allocated(curl_slist_append(list.get(), item.c_str()));
    if (!list) list.reset(first);
  }

  template <class Function>
  void set_callback(CURLoption which, CURLoption its_argument, Function* function) {
    set_option(easy_, which, function);
    set_option(easy_, its_argument, this);
  }

  // Whether there is more to do.
  bool advance() {
    int running = 0;
    return curl_multi_perform(multi_, &running) == CURLM_OK && running > 0;
  }

  void wait() {
    using std::chrono::milliseconds;
    const auto left = std::chrono::ceil<milliseconds>(deadline_ - Clock::now());
    const auto time = std::clamp<milliseconds>(left, {}, std::chrono::minutes(1));
    curl_multi_poll(multi_, nullptr, 0, static_cast<int>(time.count()), nullptr);
  }

  [[nodiscard]] TransferResult result_of(CURLcode code) const {
    if (code == CURLE_OK) return TransferResult::complete;
    if (sent_) return TransferResult::broken;
    if (Clock::now() > request_.not_after) return TransferResult::too_late;
    if (code == CURLE_PEER_FAILED_VERIFICATION) return TransferResult::untrusted;
    const bool tls = code == CURLE_SSL_CONNECT_ERROR || code == CURLE_SSL_CACERT_BADFILE ||
                     code == CURLE_SSL_CERTPROBLEM;
    return tls ? TransferResult::no_tls : TransferResult::unreachable;
  }

  void renew_deadline() { deadline_ = Clock::now() + request_.silence_time; }

  // libcurl sends a request again if a kept connection dies without a reply. The second Binding
  // would be refused if the first had worked, and that would pass for a refusal of the first.
  static int on_connected(void* transfer, char* /*remote*/, char* /*local*/, int /*remote_port*/,
                          int /*local_port*/) {
    auto& self = *static_cast<Transfer*>(transfer);
    self.renew_deadline();
    if (Clock::now() > self.request_.not_after) return CURL_PREREQFUNC_ABORT;
    return std::exchange(self.sent_, true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
  }

  static std::size_t on_header(char* line, std::size_t /*one*/, std::size_t size, void* transfer) {
    auto& self = *static_cast<Transfer*>(transfer);
    long status = 0;
    curl_easy_getinfo(self.easy_, CURLINFO_RESPONSE_CODE, &status);
    curl_off_t retry_after = 0;
    curl_easy_getinfo(self.easy_, CURLINFO_RETRY_AFTER, &retry_after);
    const std::string_view text(line, size);
    const bool ends_head = status >= 200 && (text == "\r\n" || text == "\n");
    return self.deliver(size, [&] {
      if (ends_head)
        self.request_.on_head(static_cast<int>(status), std::chrono::seconds(retry_after));
      return true;
    });
  }

  static std::size_t on_body(char* piece, std::size_t /*one*/, std::size_t size, void* transfer) {
    auto& self = *static_cast<Transfer*>(transfer);
    return self.deliver(size, [&] { return self.request_.on_body({piece, size}); });
  }

  // Returns the bytes taken: fewer than `size` ends the transfer. libcurl cannot be unwound.
  template <class Receiver>
  std::size_t deliver(std::size_t size, const Receiver& receive) {
    try {
      if (!receive()) return 0;
    } catch (...) {
      thrown_ = std::current_exception();
      return 0;
    }
    renew_deadline();
    return size;
  }

  CURLM* multi_;
  CURL* easy_;
  const HttpRequest& request_;
  List headers_{nullptr, curl_slist_free_all};
  List routes_{nullptr, curl_slist_free_all};
  Clock::time_point deadline_ = Clock::time_point::max();  // libcurl times the connecting
  bool sent_ = false;
  std::exception_ptr thrown_;
};

}  // namespace

// A multi handle keeps the socket, and can be woken from another thread.
struct Connection::Handles {
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{allocated(curl_multi_init()),
                                                      curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy{allocated(curl_easy_init()), curl_easy_cleanup};
};

Connection::Connection(const Tls& tls, std::chrono::milliseconds connect_time) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw Error(ErrorCode::system, "cannot start libcurl");
  handles_ = std::make_unique<Handles>();
  CURL* easy = handles_->easy.get();
  set_option(easy, CURLOPT_NOSIGNAL, 1L);
  set_option(easy, CURLOPT_PROXY, "");  // whatever https_proxy and its like say
  set_option(easy, CURLOPT_PATH_AS_IS, 1L);
  set_option(easy, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set_option(easy, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(connect_time.count()));
  trust(easy, tls.authorities);
  set_pem(easy, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB, tls.certificate);
  set_pem(easy, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB, tls.key);
}

Connection::~Connection() = default;

TransferResult Connection::perform(const HttpRequest& request, const std::stop_token& stop) {
  return Transfer(handles_->multi.get(), handles_->easy.get(), request).run(stop);
}

std::string url_escaped(std::string_view text) {
  if (text.empty()) return {};  // to libcurl, a size of 0 means "measure it"
  const std::unique_ptr<char, void (*)(void*)> escaped(
      allocated(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))), curl_free);
  return escaped.get();
}

}  // namespace berth::kube
