package postgres

import (
	"cmp"
	"crypto/tls"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlurl"
)

var (
	// pgx interprets these itself.
	fileParameters   = []string{"sslrootcert", "sslcert", "sslkey", "passfile"}
	driverParameters = strings.Fields(`host port user password dbname service sslmode sslpassword sslsni sslnegotiation sslcertmode
		channel_binding require_auth connect_timeout target_session_attrs application_name search_path options krbsrvname
		min_protocol_version max_protocol_version`)

	urlSpec = newURLSpec()
)

func newURLSpec() sqlurl.Spec {
	const usePassword = "authenticate with a password or a client certificate"
	const noRevocation = "certificate revocation lists are not checked"
	spec := sqlurl.Spec{
		Used: map[string][]string{
			"search_path":          {"schema", "currentSchema", "schema_search_path"},
			"pool_max_conns":       {"connection_limit", "pool", "max_connections"},
			"connect_timeout":      {"connectTimeout", "loginTimeout"},
			"application_name":     {"ApplicationName"},
			"channel_binding":      {"channelBinding"},
			"sslnegotiation":       {"sslNegotiation"},
			"gssencmode":           {"gssEncMode"},
			"target_session_attrs": {"targetServerType"},
			"sslmode":              {"sslMode"},
			"user":                 {"username"},
		},
		Ignored: append(sqlurl.FrameworkParameters(), strings.Fields(`client_encoding tcp_user_timeout sslcompression sslkeylogfile
			gsslib gssdelegation load_balance_hosts pgbouncer supa workaround uselibpqcompat timeout min_messages
			disable_server_side_cursors statement_timeout TimeZone prepareThreshold preparedStatementCacheQueries preferQueryMode
			reWriteBatchedInserts stringtype loadBalanceHosts assumeMinServerVersion default_query_exec_mode statement_cache_capacity
			description_cache_capacity pool_min_conns pool_min_idle_conns pool_max_conn_lifetime pool_max_conn_lifetime_jitter
			pool_max_conn_idle_time pool_health_check_period binary_parameters`)...),
		Unsupported: map[string]string{
			"sslcrl": noRevocation, "sslcrldir": noRevocation,
			"sslidentity":      "convert the PKCS #12 file to PEM, and set sslcert and sslkey",
			"requirepeer":      "the owner of a Unix socket is not checked",
			"scram_client_key": usePassword, "scram_server_key": usePassword,
			"oauth_issuer": usePassword, "oauth_client_id": usePassword, "oauth_client_secret": usePassword, "oauth_scope": usePassword,
		},
	}
	for _, name := range slices.Concat(fileParameters, driverParameters, strings.Fields(`hostaddr fallback_application_name
		keepalives keepalives_idle keepalives_interval keepalives_count ssl requiressl sslaccept sslfactory
		ssl_min_protocol_version ssl_max_protocol_version replication`)) {
		if spec.Used[name] == nil {
			spec.Used[name] = []string{}
		}
	}
	return spec
}

// settings is a parsed URL.
type settings struct {
	// baseURL has no parameters. Those that pgx interprets are in parameters.
	baseURL    string
	parameters map[string]string

	applicationName              string
	maxConnections               int
	keepAlive                    net.KeepAliveConfig
	hostAddresses                []string
	minTLSVersion, maxTLSVersion uint16
}

// hostPattern finds the hosts, which net/url rejects if they are a list or a socket's directory.
var hostPattern = regexp.MustCompile(`^[^/]*//(?:[^/?#]*@)?([^/?#@]*(?:,|%2[Ff])[^/?#@]*)(?:[/?]|$)`)

func parseURL(options adapters.Options) (*settings, error) {
	raw, hosts := options.URL, ""
	if match := hostPattern.FindStringSubmatchIndex(raw); match != nil {
		raw, hosts = raw[:match[2]]+raw[match[3]:], raw[match[2]:match[3]]
	}
	u, p, err := urlSpec.Parse(raw)
	if err != nil {
		return nil, err
	}
	if hosts = cmp.Or(hosts, strings.ReplaceAll(u.Host, "%", "%25")); u.User != nil {
		hosts = u.User.String() + "@" + hosts
	}
	tlsVersions := map[string]uint16{"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	s := &settings{
		baseURL: "postgres://" + hosts + cmp.Or(u.EscapedPath(), "/"), parameters: map[string]string{},
		applicationName: cmp.Or(p.Values["fallback_application_name"], "hostler"),
		maxConnections:  p.GetInt("pool_max_conns", 1, 10),
		keepAlive: net.KeepAliveConfig{
			Enable:   p.GetInt("keepalives", 0, 1) != 0,
			Idle:     time.Duration(p.GetInt("keepalives_idle", 0, 0)) * time.Second,
			Interval: time.Duration(p.GetInt("keepalives_interval", 0, 0)) * time.Second,
			Count:    p.GetInt("keepalives_count", 0, 0),
		},
		minTLSVersion: sqlurl.GetChoice(p, "ssl_min_protocol_version", tlsVersions),
		maxTLSVersion: sqlurl.GetChoice(p, "ssl_max_protocol_version", tlsVersions),
	}
	if addresses := p.Values["hostaddr"]; addresses != "" {
		s.hostAddresses = strings.Split(addresses, ",")
		if u.Host == "" && p.Values["host"] == "" && !hostPattern.MatchString(options.URL) {
			p.Values["host"] = addresses
		}
	}
	translateParameters(p, u.Query())
	for name, value := range p.Values {
		if isFile := slices.Contains(fileParameters, name); isFile && value != "" && value != "system" {
			s.parameters[name] = options.Path(value)
		} else if isFile || slices.Contains(driverParameters, name) {
			s.parameters[name] = value
		}
	}
	return s, p.Err()
}

// translateParameters rewrites the values of other clients as libpq's.
func translateParameters(p *sqlurl.Parameters, query url.Values) {
	if mode := resolveSSLMode(p); mode != "" {
		p.Values["sslmode"] = mode
	}
	// In Prisma's URLs sslcert is the certificate authority, and schema is one unquoted name.
	if p.Values["sslcert"] != "" && p.Values["sslkey"] == "" && p.Values["sslrootcert"] == "" && (query.Has("schema") || query.Has("sslaccept")) {
		p.Values["sslrootcert"] = p.Values["sslcert"]
		delete(p.Values, "sslcert")
	}
	if schema := query.Get("schema"); schema != "" {
		p.Values["search_path"] = dialect.Quote(schema)
	}
	if query.Has("targetServerType") {
		p.Values["target_session_attrs"] = cmp.Or(
			sqlurl.GetChoice(p, "target_session_attrs", map[string]string{"any": "any", "primary": "primary", "master": "primary", "preferprimary": "primary"}), "any")
	}
	if sqlurl.GetChoice(p, "gssencmode", map[string]bool{"disable": false, "allow": false, "prefer": false, "require": true}) {
		p.Reject("gssencmode", "cannot be require: GSSAPI encryption is not supported; use sslmode")
	}
	if isEnabled, ok := sqlurl.NewBooleanChoices(true, false)[strings.ToLower(cmp.Or(p.Values["replication"], "off"))]; isEnabled || !ok {
		p.Reject("replication", "must be off: a replication connection cannot run Hostler's statements")
	}
}

// resolveSSLMode returns the strictest mode that any parameter asks for, or "" for none.
func resolveSSLMode(p *sqlurl.Parameters) string {
	modes := []string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}
	sslmodeChoices := map[string]string{"no-verify": "require"}
	for _, mode := range modes[1:] {
		sslmodeChoices[mode] = mode
	}
	sslChoices := sqlurl.NewBooleanChoices("require", "disable")
	maps.Copy(sslChoices, sslmodeChoices)
	requested := []string{
		sqlurl.GetChoice(p, "sslmode", sslmodeChoices),
		sqlurl.GetChoice(p, "ssl", sslChoices),
		sqlurl.GetChoice(p, "requiressl", sqlurl.NewBooleanChoices("require", "")),
		sqlurl.GetChoice(p, "sslaccept", map[string]string{"strict": "verify-full", "accept_invalid_certs": ""}),
		sqlurl.GetChoice(p, "sslfactory", map[string]string{
			"org.postgresql.ssl.nonvalidatingfactory": "", "org.postgresql.ssl.libpqfactory": "", "org.postgresql.ssl.defaultjavasslfactory": "verify-full",
		}),
	}
	return slices.MaxFunc(requested, func(a, b string) int { return slices.Index(modes, a) - slices.Index(modes, b) })
}
