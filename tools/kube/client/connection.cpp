#include "connection.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/core.h>

#include <cstdlib>
#include <utility>

#include "text.hpp"

namespace berth::kube {

// A multi handle keeps the socket, and can be woken from another thread.
struct Connection {
  const Endpoint& endpoint;
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi;
  std::unique_ptr<CURL, void (*)(CURL*)> easy;
};

namespace {

constexpr std::size_t refusal_bytes = 64 << 10;
constexpr std::size_t object_bytes = 16 << 20;  // etcd's limit is a tenth of this.
constexpr std::chrono::years forever{100};      // The clock can still count this far.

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
    // The system's authorities would otherwise count as well.
    set_option(easy, CURLOPT_CAINFO, nullptr);
    set_option(easy, CURLOPT_CAPATH, nullptr);
    return set_pem(easy, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB, authorities);
  }
  // These say where the system's are, to OpenSSL and to Go, but libcurl does not look.
  if (const char* file = std::getenv("SSL_CERT_FILE")) set_option(easy, CURLOPT_CAINFO, file);
  if (const char* folder = std::getenv("SSL_CERT_DIR")) set_option(easy, CURLOPT_CAPATH, folder);
}

// A transfer is one request, from its start until it is destroyed.
class Transfer {
 public:
  Transfer(Connection& connection, const Call& call, const std::string& token,
           Clock::time_point not_after)
      : multi_(connection.multi.get()),
        easy_(connection.easy.get()),
        call_(call),
        longest_silence_(connection.endpoint.timeout + call.extra_timeout),
        not_after_(not_after) {
    describe_request(connection.endpoint, token);
    set_callback(CURLOPT_PREREQFUNCTION, CURLOPT_PREREQDATA, on_connected);
    set_callback(CURLOPT_HEADERFUNCTION, CURLOPT_HEADERDATA, deliver<&Transfer::read_header>);
    set_callback(CURLOPT_WRITEFUNCTION, CURLOPT_WRITEDATA, deliver<&Transfer::read_body>);
    curl_multi_add_handle(multi_, easy_);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, easy_); }

  Reply run(const std::stop_token& stop) {
    stop_ = stop;
    const std::stop_callback interrupt(stop_, [this] { curl_multi_wakeup(multi_); });
    while (!stop_.stop_requested() && advance() && Clock::now() < deadline_) wait();
    if (thrown_) std::rethrow_exception(thrown_);
    int others = 0;
    const CURLMsg* done = curl_multi_info_read(multi_, &others);
    reply_.failure = failure_of(done == nullptr ? CURLE_OPERATION_TIMEDOUT : done->data.result);
    return std::move(reply_);
  }

 private:
  using List = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

  void describe_request(const Endpoint& endpoint, const std::string& token) {
    add(headers_, "Accept: application/json");
    add(headers_, "User-Agent: berth-kube");
    if (!token.empty()) add(headers_, "Authorization: Bearer " + token);
    if (!call_.received) add(headers_, "Content-Type: " + call_.type);
    add(headers_, "Expect:");  // This saves a round trip before the body.
    if (!endpoint.connect_to.empty()) add(routes_, "::" + endpoint.connect_to);
    set_option(easy_, CURLOPT_HTTPHEADER, headers_.get());
    set_option(easy_, CURLOPT_CONNECT_TO, routes_.get());
    set_option(easy_, CURLOPT_URL, (endpoint.root + call_.path).c_str());
    set_option(easy_, CURLOPT_CUSTOMREQUEST, call_.method.c_str());
    if (call_.body.empty()) return set_option(easy_, CURLOPT_HTTPGET, 1L);
    set_option(easy_, CURLOPT_POSTFIELDSIZE, static_cast<long>(call_.body.size()));
    set_option(easy_, CURLOPT_POSTFIELDS, call_.body.c_str());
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

  // Returns whether there is more to do.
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

  [[nodiscard]] const char* failure_of(CURLcode code) const {
    if (code == CURLE_OK) return "";
    if (reply_.sent) return "the connection to the API server broke, or timed out";
    if (Clock::now() > not_after_) return "not sent, as the Lease has not been renewed in time";
    if (code == CURLE_PEER_FAILED_VERIFICATION)
      return "the API server's certificate is not trusted, or is for another name";
    const bool tls = code == CURLE_SSL_CONNECT_ERROR || code == CURLE_SSL_CACERT_BADFILE ||
                     code == CURLE_SSL_CERTPROBLEM;
    return tls ? "cannot set up TLS with the API server" : "cannot connect to the API server";
  }

  void renew_deadline() { deadline_ = Clock::now() + longest_silence_; }

  // libcurl sends a request again if a kept connection dies without a reply. The second Binding
  // would be refused if the first had worked, and that would pass for a refusal of the first.
  static int on_connected(void* transfer, char* /*remote*/, char* /*local*/, int /*remote_port*/,
                          int /*local_port*/) {
    auto& self = *static_cast<Transfer*>(transfer);
    self.renew_deadline();
    if (Clock::now() > self.not_after_) return CURL_PREREQFUNC_ABORT;
    return std::exchange(self.reply_.sent, true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
  }

  // Each of these two returns whether the transfer is to go on.
  bool read_header(std::string_view line) {
    long status = 0;
    curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200 || (line != "\r\n" && line != "\n")) return true;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(easy_, CURLINFO_RETRY_AFTER, &retry_after);
    reply_.status = static_cast<int>(status);
    reply_.retry_after =
        std::clamp<std::chrono::seconds>(std::chrono::seconds(retry_after), {}, forever);
    if (reply_.has_success_status() && call_.opened) call_.opened();
    return true;
  }

  bool read_body(std::string_view piece) {
    if (reply_.has_success_status() && call_.received) {
      call_.received(piece);
      return !stop_.stop_requested();
    }
    const std::size_t limit = reply_.has_success_status() ? object_bytes : refusal_bytes;
    if (reply_.body.size() < limit) reply_.body += piece;
    return reply_.body.size() < limit || !call_.received;
  }

  // Returns the bytes taken: fewer than `size` ends the transfer. libcurl cannot be unwound.
  template <bool (Transfer::*Read)(std::string_view)>
  static std::size_t deliver(char* bytes, std::size_t /*one*/, std::size_t size, void* transfer) {
    auto& self = *static_cast<Transfer*>(transfer);
    try {
      if (!(self.*Read)({bytes, size})) return 0;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 0;
    }
    self.renew_deadline();
    return size;
  }

  CURLM* multi_;
  CURL* easy_;
  const Call& call_;
  std::chrono::milliseconds longest_silence_;
  Clock::time_point not_after_;
  std::stop_token stop_;
  List headers_{nullptr, curl_slist_free_all};
  List routes_{nullptr, curl_slist_free_all};
  Clock::time_point deadline_ = Clock::time_point::max();  // libcurl times the connecting.
  Reply reply_{.sent = false};
  std::exception_ptr thrown_;
};

}  // namespace

bool Address::is_loopback() const {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) != 1) return host == "localhost" || host == "::1";
  return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

std::string Address::text() const {
  if (host.find(':') == std::string::npos) return fmt::format("{}:{}", host, port);
  return fmt::format("[{}]:{}", host, port);
}

Address read_address(std::string_view text, std::optional<int> usual_port) {
  std::string_view host = text;
  int port = usual_port.value_or(-1);
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    const auto given = parse_number<std::uint16_t>(text.substr(colon + 1));
    port = given ? *given : -1;
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const bool is_host = host.find_first_of(bracketed ? "/?#@[] " : "/?#@[] :") == std::string::npos;
  if (port < 0 || host.empty() || !is_host) refuse(quote(text) + " is not HOST:PORT");
  return {.host = std::string(host), .port = port};
}

std::shared_ptr<Connection> open_connection(const Endpoint& endpoint,
                                            const Credentials& credentials) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw Error(ErrorCode::system, "cannot start libcurl");
  Connection made{endpoint,
                  {allocated(curl_multi_init()), curl_multi_cleanup},
                  {allocated(curl_easy_init()), curl_easy_cleanup}};
  CURL* easy = made.easy.get();
  set_option(easy, CURLOPT_NOSIGNAL, 1L);
  set_option(easy, CURLOPT_PROXY, "");  // This overrides https_proxy and its like.
  set_option(easy, CURLOPT_PATH_AS_IS, 1L);
  set_option(easy, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set_option(easy, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(endpoint.timeout.count()));
  trust(easy, endpoint.authorities);
  set_pem(easy, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB, credentials.certificate);
  set_pem(easy, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB, credentials.key);
  return std::make_shared<Connection>(std::move(made));
}

Reply transfer(Connection& connection, const Call& call, const std::string& token,
               Clock::time_point not_after, const std::stop_token& stop) {
  return Transfer(connection, call, token, not_after).run(stop);
}

std::string url_escaped(std::string_view text) {
  if (text.empty()) return {};  // To libcurl, a size of 0 means "measure it".
  const std::unique_ptr<char, void (*)(void*)> escaped(
      allocated(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))), curl_free);
  return escaped.get();
}

}  // namespace berth::kube
