#include "server/peer/tls.h"

#include <sstream>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "core/base/check.h"
#include "core/base/messages.h"
#include "core/base/text.h"
#include "server/config/settings.h"

namespace roarkv {
namespace {

const char* take_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  const char* reason =
      ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  return reason != nullptr ? reason : "it failed";
}

Status check(int result, std::string_view directive, std::string_view value) {
  return result == 1 ? Status()
                     : fail("cannot use {} {}: {}", directive, quote(value), take_error());
}

Status use_identity(SSL_CTX* context, const std::string& certificate, const std::string& key,
                    std::string passphrase) {
  TRY(check(SSL_CTX_use_certificate_chain_file(context, certificate.c_str()), "the certificate",
            certificate));
  SSL_CTX_set_default_passwd_cb_userdata(context, passphrase.data());
  const int loaded = SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM);
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  return check(loaded, "the key", key);
}

Status verify_peers(SSL_CTX* context, const Settings& settings, bool required) {
  const std::string& file = settings.tls_ca_cert_file;
  const std::string& folder = settings.tls_ca_cert_dir;
  if (file.empty() && folder.empty())
    return Error{"tls-auth-clients and tls-replication need tls-ca-cert-file or tls-ca-cert-dir"};
  if (!file.empty())
    TRY(check(SSL_CTX_load_verify_file(context, file.c_str()), "tls-ca-cert-file", file));
  if (!folder.empty())
    TRY(check(SSL_CTX_load_verify_dir(context, folder.c_str()), "tls-ca-cert-dir", folder));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                     nullptr);
  return {};
}

Status choose_algorithms(SSL_CTX* context, const Settings& settings) {
  uint64_t unwanted = settings.tls_protocols.empty() ? 0 : SSL_OP_NO_TLSv1_2 | SSL_OP_NO_TLSv1_3;
  std::istringstream protocols(to_lower(settings.tls_protocols));
  for (std::string name; protocols >> name;) {
    if (name != "tlsv1.2" && name != "tlsv1.3")
      return Error{"tls-protocols: only TLSv1.2 and TLSv1.3 are supported"};
    unwanted &= ~(name == "tlsv1.2" ? SSL_OP_NO_TLSv1_2 : SSL_OP_NO_TLSv1_3);
  }
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(
      context,
      unwanted | (settings.tls_prefer_server_ciphers ? SSL_OP_CIPHER_SERVER_PREFERENCE : 0));
  SSL_CTX_set_dh_auto(context, 1);
  if (!settings.tls_ciphers.empty())
    TRY(check(SSL_CTX_set_cipher_list(context, settings.tls_ciphers.c_str()), "tls-ciphers",
              settings.tls_ciphers));
  if (settings.tls_ciphersuites.empty()) return {};
  return check(SSL_CTX_set_ciphersuites(context, settings.tls_ciphersuites.c_str()),
               "tls-ciphersuites", settings.tls_ciphersuites);
}

void cache_sessions(SSL_CTX* context, const Settings& settings) {
  constexpr unsigned char kName[] = "roarkv";
  SSL_CTX_set_session_id_context(context, kName, sizeof kName);
  SSL_CTX_set_session_cache_mode(
      context, settings.tls_session_caching ? SSL_SESS_CACHE_SERVER : SSL_SESS_CACHE_OFF);
  if (!settings.tls_session_caching) SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_sess_set_cache_size(context, settings.tls_session_cache_size);
  SSL_CTX_set_timeout(context, settings.tls_session_cache_timeout);
}

Result<std::shared_ptr<SSL_CTX>> make_context(const Settings& settings) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                      SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  TRY(choose_algorithms(context.get(), settings));
  return context;
}

}  // namespace

Result<std::shared_ptr<SSL_CTX>> make_tls_context(const Settings& settings) {
  if (settings.tls_port == 0) return nullptr;
  if (settings.tls_cert_file.empty() || settings.tls_key_file.empty())
    return Error{"tls-port needs tls-cert-file and tls-key-file"};
  std::shared_ptr<SSL_CTX> context = TRY(make_context(settings));
  TRY(use_identity(context.get(), settings.tls_cert_file, settings.tls_key_file,
                   settings.tls_key_file_pass));
  if (settings.tls_auth_clients != ClientCertificates::kNo)
    TRY(verify_peers(context.get(), settings,
                     settings.tls_auth_clients == ClientCertificates::kYes));
  cache_sessions(context.get(), settings);
  return context;
}

Result<std::shared_ptr<SSL_CTX>> make_link_tls_context(const Settings& settings) {
  if (!settings.tls_replication) return nullptr;
  std::shared_ptr<SSL_CTX> context = TRY(make_context(settings));
  if (!settings.tls_client_cert_file.empty()) {
    TRY(use_identity(context.get(), settings.tls_client_cert_file, settings.tls_client_key_file,
                     settings.tls_client_key_file_pass));
  } else if (!settings.tls_cert_file.empty()) {
    TRY(use_identity(context.get(), settings.tls_cert_file, settings.tls_key_file,
                     settings.tls_key_file_pass));
  }
  TRY(verify_peers(context.get(), settings, true));
  return context;
}

Result<std::shared_ptr<SSL_CTX>> make_client_tls_context(const ClientTls& options,
                                                         const std::string& server_name) {
  std::shared_ptr<SSL_CTX> context = TRY(make_context(Settings()));
  if (!options.certificate.empty()) {
    TRY(use_identity(context.get(), options.certificate,
                     options.key.empty() ? options.certificate : options.key, ""));
  }
  if (options.insecure) return context;
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  const std::string& file = options.ca_file;
  const std::string& folder = options.ca_folder;
  if (!file.empty())
    TRY(check(SSL_CTX_load_verify_file(context.get(), file.c_str()), "the CA", file));
  if (!folder.empty())
    TRY(check(SSL_CTX_load_verify_dir(context.get(), folder.c_str()), "the CAs in", folder));
  if (!file.empty() || !folder.empty()) return context;

  SSL_CTX_set_default_verify_paths(context.get());
  X509_VERIFY_PARAM* expected = SSL_CTX_get0_param(context.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(expected, server_name.c_str()) != 1)
    TRY(check(X509_VERIFY_PARAM_set1_host(expected, server_name.c_str(), 0), "the name",
              server_name));
  return context;
}

TlsSession::TlsSession(SSL_CTX& context, int socket, Side side) : session_(SSL_new(&context)) {
  CHECK(session_ != nullptr && SSL_set_fd(session_, socket) == 1);
  side == Side::kServer ? SSL_set_accept_state(session_) : SSL_set_connect_state(session_);
}

TlsSession::~TlsSession() {
  if (fault_ == nullptr) SSL_shutdown(session_);
  ERR_clear_error();
  SSL_free(session_);
}

Transfer TlsSession::read(std::span<char> room) {
  size_t count = 0;
  return SSL_read_ex(session_, room.data(), room.size(), &count) == 1
             ? Transfer{Transfer::kDone, count}
             : failure();
}

Transfer TlsSession::write(std::string_view bytes) {
  size_t total = 0;
  for (size_t count = 0; total < bytes.size(); total += count) {
    if (SSL_write_ex(session_, &bytes[total], bytes.size() - total, &count) != 1)
      return {failure().outcome, total};
  }
  return {Transfer::kDone, total};
}

void TlsSession::ask_for(const std::string& server_name) {
  SSL_set_tlsext_host_name(session_, server_name.c_str());
}

Transfer TlsSession::failure() {
  const int error = SSL_get_error(session_, 0);
  if (error == SSL_ERROR_WANT_READ) return {Transfer::kNeedsInput};
  if (error == SSL_ERROR_WANT_WRITE) return {Transfer::kNeedsRoom};
  if (error == SSL_ERROR_ZERO_RETURN) return {Transfer::kEnded};
  fault_ = take_error();
  message::debug("A TLS connection has failed: {}", fault_);
  return {Transfer::kFailed};
}

}  // namespace roarkv
