#include "client_config.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <tuple>

#include "document.hpp"
#include "input.hpp"

namespace berth::kube {
namespace {

using document::Field;

constexpr const char* account_folder = "/var/run/secrets/kubernetes.io/serviceaccount/";

struct File {
  std::filesystem::path path;
  document::Value root;
};

File read_file(const std::string& path) {
  const std::string text = tools::read_input(path);
  std::vector<document::Value> documents;
  const auto keep = [&](const document::Value& each) { documents.push_back(each); };
  document::within(path, [&] { document::read_yaml(text, {.document = keep}); });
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
  if (const Field unverified = cluster["insecure-skip-tls-verify"]; kubectl_boolean(unverified))
    unverified.refuse(
        "berth-kube always verifies the server: give a certificate-authority instead");
  std::string url = cluster["server"].text();
  if (url.empty()) cluster["server"].refuse("is missing");
  if (url.ends_with('/')) url.pop_back();
  const std::size_t path = std::min(url.find('/', url.find("//") + 2), url.size());
  config.server = url.substr(0, path);
  config.prefix = url.substr(path);
  config.server_name = cluster["tls-server-name"].text();
  config.authorities = read_pem(file, cluster, "certificate-authority");
  for (const Field& each : cluster["extensions"].items()) {
    if (each["name"].text() == "client.authentication.k8s.io/exec")
      config.plugin_settings = document::to_kubectl_json(each["extension"].value());
  }
}

CredentialPlugin read_plugin(const File& file, const Field& exec) {
  CredentialPlugin plugin{.api_version = exec["apiVersion"].text(),
                          .install_hint = exec["installHint"].text(),
                          .wants_cluster = document::kubectl_boolean(exec["provideClusterInfo"])};
  if (plugin.api_version != "client.authentication.k8s.io/v1" &&
      plugin.api_version != "client.authentication.k8s.io/v1beta1") {
    exec["apiVersion"].refuse("must be client.authentication.k8s.io/v1, or v1beta1");
  }
  if (exec["interactiveMode"].text() == "Always")
    exec["interactiveMode"].refuse("berth-kube has no terminal to give the plugin");
  const std::string command = exec["command"].text();
  if (command.empty()) exec["command"].refuse("is missing");
  plugin.words = {command.find('/') == std::string::npos ? command
                                                         : path_in(file, exec["command"])};
  for (const Field& word : exec["args"].items()) plugin.words.push_back(word.text());
  for (const Field& each : exec["env"].items())
    plugin.variables[each["name"].text()] = each["value"].text();
  return plugin;
}

void read_user(const File& file, const Field& user, ClientConfig& config) {
  for (const char* key : {"auth-provider", "username", "as"}) {
    refuse_if_set(user[key],
                  "berth-kube takes only a token, a client certificate or an exec plugin");
  }
  if (!user["exec"].is_null()) config.plugin = read_plugin(file, user["exec"]);
  config.credentials.token = user["token"].text();
  config.token_file = path_in(file, user["tokenFile"]);
  config.credentials.certificate = read_pem(file, user, "client-certificate");
  config.credentials.key = read_pem(file, user, "client-key");
  if (config.credentials.certificate.empty() != config.credentials.key.empty()) {
    user.refuse("must have both a client-certificate and a client-key, or neither");
  }
}

// `kind` is "context", "cluster" or "user".
void read_named(const std::vector<File>& files, const std::string& kind, const std::string& name,
                const auto& read, ClientConfig& config) {
  for (const File& file : files) {
    const auto look = [&] {
      for (const Field& entry : Field(file.root)[kind + 's'].items()) {
        if (entry["name"].text() != name) continue;
        read(file, entry[kind], config);
        return true;
      }
      return false;
    };
    if (document::within(file.path.string(), look)) return;
  }
  refuse(fmt::format("the kubeconfig has no {} named {}", kind, quote(name)), ErrorCode::not_found);
}

// Of several files, the first that has a thing gives it. An empty `context` is the current one.
ClientConfig read_kubeconfigs(const std::vector<std::string>& paths, std::string context) {
  std::vector<File> files;
  for (const std::string& path : paths) {
    const Field root(files.emplace_back(read_file(path)).root);
    if (!context.empty()) continue;
    context = document::within(path, [&] { return root["current-context"].text(); });
  }
  if (context.empty())
    throw Error(ErrorCode::not_found, "the kubeconfig has no current-context: give --context");
  std::string cluster;
  std::string user;
  const auto read_context = [&](const File&, const Field& found, ClientConfig&) {
    cluster = found["cluster"].text();
    user = found["user"].text();
  };
  ClientConfig config;
  read_named(files, "context", context, read_context, config);
  read_named(files, "cluster", cluster, read_cluster, config);
  if (!user.empty()) read_named(files, "user", user, read_user, config);
  return config;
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
    refuse(
        "--server is required, or --kubeconfig: $KUBECONFIG and ~/.kube/config name no "
        "file, and this is not a pod");
  }
  const Address address{.host = host,
                        .port = std::atoi(environment("KUBERNETES_SERVICE_PORT").c_str())};
  return {.server = "https://" + address.text(),
          .authorities = {.file = std::string(account_folder) + "ca.crt"},
          .token_file = std::string(account_folder) + "token"};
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
  if (!options.ca_file.empty()) config.authorities = {.file = options.ca_file};
  // As in kubectl, a plugin is run only for a user who has nothing else.
  const Credentials& own = config.credentials;
  if (!config.token_file.empty() || !own.token.empty() || !own.certificate.empty())
    config.plugin.reset();
  return config;
}

}  // namespace berth::kube
