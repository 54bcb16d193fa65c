#include "client_config.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/pem.h>
#include <berth/error.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "address.hpp"
#include "descriptor.hpp"
#include "inventory/readers.hpp"
#include "kubeconfig.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

constexpr std::size_t token_bytes = 16 << 10;
constexpr const char* account_folder = "/var/run/secrets/kubernetes.io/serviceaccount/";

std::string checked_token(std::string bytes, const std::string& failure) {
  const std::string_view token =
      inventory::trimmed(bytes.erase(bytes.find_last_not_of("\r\n") + 1));
  const auto is_visible = [](char character) { return character > ' ' && character <= '~'; };
  if (token.empty() || bytes.size() >= token_bytes || !std::ranges::all_of(token, is_visible)) {
    throw Error(ErrorCode::invalid_argument,
                failure + ": expected one word of ASCII, under 16 KiB, and nothing else");
  }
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
  throw Error(ErrorCode::invalid_argument,
              fmt::format("cannot read a PEM {} from the {} {}", what, whose,
                          is_file ? "file " + quote(pem.file) : "data"));
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<std::string> usual_kubeconfigs() {
  const std::string listed = environment("KUBECONFIG");
  std::istringstream paths(listed.empty() ? environment("HOME") + "/.kube/config" : listed);
  std::vector<std::string> found;
  for (std::string path; std::getline(paths, path, ':');) {
    std::error_code unreachable;
    if (std::filesystem::exists(path, unreachable)) found.push_back(path);
  }
  return found;
}

ClientConfig in_cluster_config() {
  const std::string host = environment("KUBERNETES_SERVICE_HOST");
  if (host.empty()) {
    throw Error(ErrorCode::invalid_argument,
                "--server is required, or --kubeconfig: $KUBECONFIG and ~/.kube/config name no "
                "file, and this is not a pod");
  }
  const Address address{.host = host,
                        .port = std::atoi(environment("KUBERNETES_SERVICE_PORT").c_str())};
  return {.server = "https://" + address.text(),
          .token_file = std::string(account_folder) + "token",
          .tls = {.authorities = {.file = std::string(account_folder) + "ca.crt"}}};
}

ClientConfig find_client_config(const ConfigOverrides& options) {
  if (!options.kubeconfig.empty()) return read_kubeconfigs({options.kubeconfig}, options.context);
  if (!options.server.empty() && options.context.empty()) return {};
  const auto paths = usual_kubeconfigs();
  return paths.empty() && options.context.empty() ? in_cluster_config()
                                                  : read_kubeconfigs(paths, options.context);
}

}  // namespace

ClientConfig load_client_config(const ConfigOverrides& options) {
  ClientConfig config = find_client_config(options);
  if (!options.server.empty())
    std::tie(config.server, config.prefix) = std::pair(options.server, "");
  if (!options.token_file.empty()) config.token_file = options.token_file;
  if (!options.ca_file.empty()) config.tls.authorities = {.file = options.ca_file};
  bearer_token(config);
  check_pem(config.tls.authorities, PEM_read_bio_X509_AUX, X509_free, "certificate", "CA");
  check_pem(config.tls.certificate, PEM_read_bio_X509, X509_free, "certificate",
            "client-certificate");
  check_pem(config.tls.key, PEM_read_bio_PrivateKey, EVP_PKEY_free, "key with no password",
            "client-key");
  return config;
}

std::string bearer_token(const ClientConfig& config) {
  if (!config.token_file.empty()) return read_token(config.token_file);
  return config.token.empty() ? "" : checked_token(config.token, "the kubeconfig's token");
}

}  // namespace berth::kube
