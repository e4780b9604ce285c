package redis

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// parameterAliases maps the names that other clients' URLs use to ours.
var parameterAliases = map[string]string{
	"database": "db", "dbindex": "db", "virtual_host": "db",
	"user": "username", "auth": "password",
	"ssl": "tls", "sni": "server_name",
	"ssl_ca_certs": "ca", "ssl[cafile]": "ca",
	"ssl_certfile": "cert", "ssl[local_cert]": "cert",
	"ssl_keyfile": "key", "ssl[local_pk]": "key",
	"master_name": "master", "sentinelMasterId": "master", "sentinel_username": "sentinel_user",
	"socket_connect_timeout": "dial_timeout", "connect_timeout": "dial_timeout",
	"socket_timeout": "read_timeout", "read_write_timeout": "read_timeout",
}

// verifyParameters are other clients' inverses of skip_verify.
var verifyParameters = []string{"ssl_cert_reqs", "ssl[verify_peer]", "verifyPeer"}

// ignoredParameters tune another client's pool, retries or protocol, or relax a check that
// stays on here. None selects data or adds security.
var ignoredParameters = []string{
	// go-redis
	"protocol", "client_name", "max_retries", "min_retry_backoff", "max_retry_backoff", "max_redirects", "pool_fifo", "pool_timeout",
	"min_idle_conns", "max_idle_conns", "max_active_conns", "conn_max_idle_time", "conn_max_lifetime",
	// redis-py
	"health_check_interval", "retry_on_timeout", "socket_keepalive", "max_connections", "decode_responses", "encoding", "ssl_check_hostname",
	// ioredis and Lettuce
	"maxRetriesPerRequest", "enableReadyCheck", "enableOfflineQueue", "lazyConnect", "keepAlive", "connectTimeout", "connectionName", "clientName",
	// Symfony and Predis
	"persistent", "persistent_id", "lazy", "retry_interval", "tcp_keepalive", "ssl[verify_peer_name]",
}

// tlsParameters are valid only on a TLS connection.
var tlsParameters = []string{"ca", "cert", "key", "server_name", "skip_verify"}

// listParameters returns every name that a URL of the topology may have.
func listParameters(t topology) []string {
	names := []string{"timeout", "dial_timeout", "read_timeout", "write_timeout", "pool_size", "db", "username", "password"}
	if t != unixSocket {
		names = slices.Concat(names, []string{"family", "tls"}, tlsParameters, verifyParameters)
	}
	switch t {
	case sentinel:
		names = append(names, "addr", "master", "sentinel_user", "sentinel_password")
	case cluster:
		names = append(names, "addr")
	}
	for _, alias := range slices.Sorted(maps.Keys(parameterAliases)) {
		if slices.Contains(names, parameterAliases[alias]) {
			names = append(names, alias)
		}
	}
	return append(names, ignoredParameters...)
}

// normalizeParameters returns u's parameters under our names, with the user, the password
// and the database from the rest of u among them. A setting that has two values is an error.
func normalizeParameters(u *url.URL, t topology) (url.Values, error) {
	query, parameters := u.Query(), url.Values{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range query[name] {
			switch {
			case slices.Contains(ignoredParameters, name):
			case slices.Contains(verifyParameters, name):
				verify, err := parseVerifyMode(name, value)
				if err != nil {
					return nil, err
				}
				parameters.Add("skip_verify", strconv.FormatBool(!verify))
			case parameterAliases[name] != "":
				parameters.Add(parameterAliases[name], value)
			default:
				parameters.Add(name, value)
			}
		}
	}
	username := u.User.Username()
	password, hasPassword := u.User.Password()
	if !hasPassword && !parameters.Has("password") { // as redis-cli reads redis://PASSWORD@HOST
		username, password = "", username
	}
	database := ""
	if t != unixSocket {
		database = strings.Trim(u.Path, "/")
	}
	for name, value := range map[string]string{"username": username, "password": password, "db": database} {
		if value != "" {
			parameters.Add(name, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if name != "addr" && len(slices.Compact(slices.Clone(parameters[name]))) > 1 {
			return nil, fmt.Errorf("url sets %q more than once, to different values", name)
		}
	}
	return parameters, nil
}

func parseVerifyMode(name, value string) (verify bool, err error) {
	switch strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(value), "ssl."), "cert_") {
	case "none", "false", "0":
		return false, nil
	case "required", "optional", "full", "ca", "true", "1", "2":
		return true, nil
	}
	return false, fmt.Errorf(`url parameter %q must be "required" or "none"`, name)
}

// parseBoolParameter returns fallback if the parameter is absent.
func parseBoolParameter(parameters url.Values, name string, fallback bool) (bool, error) {
	if !parameters.Has(name) {
		return fallback, nil
	}
	value, err := strconv.ParseBool(parameters.Get(name))
	if err != nil {
		return false, fmt.Errorf(`url parameter %q must be "true" or "false"`, name)
	}
	return value, nil
}

// parseTimeout reads a duration, or a number of seconds.
func parseTimeout(value string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		value += "s"
	}
	return time.ParseDuration(value)
}
