#include "kubeconfig.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <filesystem>

#include "document.hpp"
#include "input.hpp"
#include "inventory/readers.hpp"

namespace berth::kube {
namespace {

using document::Field;

struct File {
  std::filesystem::path path;
  document::Value root;
};

File read_file(const std::string& path) {
  const std::string text = tools::read_input(path);
  std::vector<document::Value> documents;
  document::located([&] { return path; },
                    [&] {
                      document::read_yaml(
                          text, {.document = [&](const auto& each) { documents.push_back(each); }});
                    });
  return {.path = path, .root = documents.empty() ? document::Value() : documents[0]};
}

std::string from_base64(const Field& field) {
  const std::string& text = field.text();
  std::string bytes(text.size(), '\0');
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> decoder(EVP_ENCODE_CTX_new(),
                                                                           EVP_ENCODE_CTX_free);
  EVP_DecodeInit(decoder.get());
  int size = 0;
  if (EVP_DecodeUpdate(decoder.get(), reinterpret_cast<unsigned char*>(bytes.data()), &size,
                       reinterpret_cast<const unsigned char*>(text.data()),
                       static_cast<int>(text.size())) < 0 ||
      (size == 0 && !text.empty())) {
    field.refuse("is not base64");
  }
  return bytes.substr(0, size);
}

// A relative path starts from the kubeconfig's own folder.
std::string path_in(const File& file, const Field& field) {
  return field.text().empty() ? "" : (file.path.parent_path() / field.text()).string();
}

Pem read_pem(const File& file, const Field& owner, const std::string& key) {
  return {.file = path_in(file, owner[key]), .text = from_base64(owner[key + "-data"])};
}

void refuse_if_set(const Field& field, std::string_view why) {
  if (field.is_map() || !field.text().empty()) field.refuse(why);
}

void read_cluster(const File& file, const Field& cluster, ClientConfig& config) {
  refuse_if_set(cluster["proxy-url"],
                "berth-kube calls the API server directly, and through no proxy");
  const Field unverified = cluster["insecure-skip-tls-verify"];
  if (const auto word = lower_case(unverified.text());
      word == "true" || word == "yes" || word == "on") {
    unverified.refuse(
        "berth-kube always verifies the server: give a certificate-authority instead");
  }
  std::string url = cluster["server"].text();
  if (url.empty()) cluster["server"].refuse("is missing");
  if (url.ends_with('/')) url.pop_back();
  const std::size_t path = std::min(url.find('/', url.find("//") + 2), url.size());
  config.server = url.substr(0, path);
  config.prefix = url.substr(path);
  config.server_name = cluster["tls-server-name"].text();
  config.tls.authorities = read_pem(file, cluster, "certificate-authority");
}

void read_user(const File& file, const Field& user, ClientConfig& config) {
  for (const char* key : {"exec", "auth-provider", "username", "as"}) {
    refuse_if_set(
        user[key],
        "berth-kube takes only a token or a client certificate. 'kubectl create token' makes one");
  }
  config.token = user["token"].text();
  config.token_file = path_in(file, user["tokenFile"]);
  config.tls.certificate = read_pem(file, user, "client-certificate");
  config.tls.key = read_pem(file, user, "client-key");
  if (config.tls.certificate.empty() != config.tls.key.empty()) {
    user.refuse("must have both a client-certificate and a client-key, or neither");
  }
}

// `kind` is "context", "cluster" or "user".
template <class Reader>
void read_named(const std::vector<File>& files, const std::string& kind, const std::string& name,
                const Reader& read) {
  for (const File& file : files) {
    const bool is_found =
        document::located([&] { return file.path.string(); },
                          [&] {
                            for (const Field& entry : Field(file.root)[kind + 's'].items()) {
                              if (entry["name"].text() != name) continue;
                              read(file, entry[kind]);
                              return true;
                            }
                            return false;
                          });
    if (is_found) return;
  }
  throw Error(ErrorCode::not_found,
              fmt::format("the kubeconfig has no {} named {}", kind, quote(name)));
}

}  // namespace

ClientConfig read_kubeconfigs(const std::vector<std::string>& paths, std::string context) {
  std::vector<File> files;
  for (const std::string& path : paths) {
    const Field root(files.emplace_back(read_file(path)).root);
    if (!context.empty()) continue;
    context =
        document::located([&] { return path; }, [&] { return root["current-context"].text(); });
  }
  if (context.empty())
    throw Error(ErrorCode::not_found, "the kubeconfig has no current-context: give --context");
  std::string cluster;
  std::string user;
  read_named(files, "context", context, [&](const File&, const Field& found) {
    cluster = found["cluster"].text();
    user = found["user"].text();
  });
  ClientConfig config;
  read_named(files, "cluster", cluster,
             [&](const File& file, const Field& found) { read_cluster(file, found, config); });
  if (user.empty()) return config;
  read_named(files, "user", user,
             [&](const File& file, const Field& found) { read_user(file, found, config); });
  return config;
}

}  // namespace berth::kube
