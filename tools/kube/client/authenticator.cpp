#include "authenticator.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <array>
#include <limits>
#include <utility>

#include "inventory/readers.hpp"
#include "json_reader.hpp"
#include "json_writer.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

constexpr std::size_t token_bytes = 16 << 10;
// A plugin that fails, or whose credentials are refused, is not run again for every request.
constexpr std::chrono::seconds between_runs{1};

std::string checked_token(std::string bytes, const std::string& failure) {
  const std::string_view token =
      inventory::trimmed(bytes.erase(bytes.find_last_not_of("\r\n") + 1));
  const auto is_visible = [](char character) { return character > ' ' && character <= '~'; };
  if (token.empty() || bytes.size() >= token_bytes || !std::ranges::all_of(token, is_visible))
    refuse(failure + ": expected one word of ASCII, under 16 KiB, and nothing else");
  return std::string(token);
}

std::string read_token(const std::string& path) {
  const std::string failure = "cannot read the token file " + quote(path);
  const tools::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), failure);
  std::string bytes(token_bytes, '\0');
  bytes.resize(tools::checked(read(file.number(), bytes.data(), bytes.size()), failure));
  return checked_token(std::move(bytes), failure);
}

template <class Object>
void check_pem(const Pem& pem, Object* (*parse)(BIO*, Object**, pem_password_cb*, void*),
               void (*discard)(Object*), std::string_view what, std::string_view whose) {
  if (pem.empty()) return;
  const bool is_file = pem.text.empty();
  const std::unique_ptr<BIO, int (*)(BIO*)> source(
      is_file ? BIO_new_file(pem.file.c_str(), "r")
              : BIO_new_mem_buf(pem.text.data(), static_cast<int>(pem.text.size())),
      BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  if (Object* object = source ? parse(source.get(), nullptr, no_password, nullptr) : nullptr)
    return discard(object);
  refuse(fmt::format("cannot read a PEM {} from the {} {}", what, whose,
                     is_file ? "file " + quote(pem.file) : "data"));
}

void check_credentials(Credentials& credentials, const std::string& whose) {
  auto& [token, certificate, key, generation] = credentials;
  if (!token.empty()) token = checked_token(token, whose + " token");
  check_pem(certificate, PEM_read_bio_X509, X509_free, "certificate", "client-certificate");
  check_pem(key, PEM_read_bio_PrivateKey, EVP_PKEY_free, "key with no password", "client-key");
}

std::string to_base64(const std::string& bytes) {
  std::string text(EVP_ENCODE_LENGTH(bytes.size()), '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

// Returns the ExecCredential that the plugin is to fill in.
std::string request_to(const CredentialPlugin& plugin, const ClientConfig& config) {
  JsonWriter spec = json_object("interactive", false);
  if (plugin.wants_cluster) {
    const auto& [file, text] = config.authorities;
    const std::string authorities = text.empty() && !file.empty() ? tools::read_input(file) : text;
    spec.field("cluster", json_object("server", config.server + config.prefix)
                              .field_if_set("tls-server-name", config.server_name)
                              .field_if_set("certificate-authority-data", to_base64(authorities))
                              .embedded("config", config.plugin_settings));
  }
  return json_object("kind", "ExecCredential", "apiVersion", plugin.api_version, "spec", spec)
      .line();
}

// Reads a time in RFC 3339, less its fraction of a second.
std::time_t read_expiry(const JsonValue& timestamp) {
  if (!timestamp) return std::numeric_limits<std::time_t>::max();
  const std::string text = timestamp.string();
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest != nullptr) rest = strptime(rest + std::strspn(rest, ".0123456789"), "%z", &time);
  if (rest == nullptr || *rest != '\0') timestamp.refuse("is not a time in RFC 3339");
  const long offset_s = time.tm_gmtoff;
  return timegm(&time) - offset_s;
}

Credentials read_credentials(const JsonValue& status) {
  Credentials given{.token = status["token"].string(),
                    .certificate = {.text = status["clientCertificateData"].string()},
                    .key = {.text = status["clientKeyData"].string()}};
  if (given.certificate.empty() != given.key.empty() || (given.token.empty() && given.key.empty()))
    status.refuse("must have a token, or both clientCertificateData and clientKeyData");
  check_credentials(given, "its");
  return given;
}

}  // namespace

Authenticator::Authenticator(ClientConfig config, std::chrono::milliseconds timeout,
                             std::stop_token stop)
    : config_(std::move(config)), timeout_(timeout), stop_(std::move(stop)) {
  check_pem(config_.authorities, PEM_read_bio_X509_AUX, X509_free, "certificate", "CA");
  if (!config_.token_file.empty()) config_.credentials.token.clear();
  check_credentials(config_.credentials, "the kubeconfig's");
  credentials();
}

Credentials Authenticator::credentials() {
  if (!config_.plugin) {
    Credentials current = config_.credentials;
    if (!config_.token_file.empty()) current.token = read_token(config_.token_file);
    return current;
  }
  const std::scoped_lock lock(mutex_);
  if (std::time(nullptr) >= expiry_ && Clock::now() >= next_run_) refresh(*config_.plugin);
  if (!failure_.empty()) throw Error(ErrorCode::system, failure_);
  return config_.credentials;
}

void Authenticator::reject(const Credentials& refused) {
  const std::scoped_lock lock(mutex_);
  if (refused.generation == config_.credentials.generation) expiry_ = 0;
}

void Authenticator::refresh(const CredentialPlugin& plugin) {
  try {
    CredentialPlugin program = plugin;
    program.variables["KUBERNETES_EXEC_INFO"] = request_to(plugin, config_);
    simdjson::dom::parser parser;
    const JsonValue reply = JsonValue::parse(parser, output_of(program, timeout_, stop_));
    if (reply["apiVersion"].text() != plugin.api_version)
      reply["apiVersion"].refuse("must be the kubeconfig's, " + plugin.api_version);
    Credentials given = read_credentials(reply["status"]);
    given.generation = config_.credentials.generation + 1;
    expiry_ = read_expiry(reply["status"]["expirationTimestamp"]);
    config_.credentials = std::move(given);
    failure_.clear();
  } catch (const Error& error) {
    failure_ = fmt::format("the exec plugin {}: {}", quote(plugin.words[0]), error.what());
    if (error.code() == ErrorCode::not_found && !plugin.install_hint.empty())
      failure_ += ". " + plugin.install_hint;
  }
  next_run_ = Clock::now() + between_runs;
}

}  // namespace berth::kube
