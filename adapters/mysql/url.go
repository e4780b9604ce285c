package mysql

import (
	"cmp"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlurl"
)

const noRevocation = "certificate revocation lists are not checked"

var urlSpec = sqlurl.Spec{
	Used: map[string][]string{
		"user": {"username"}, "password": nil,
		"socket":          {"unix_socket", "socketPath", "localSocket"},
		"pool_max_conns":  {"connection_limit", "connectionLimit", "pool", "max_connections", "maxPoolSize"},
		"connect_timeout": nil, "connectTimeout": nil, "timeout": nil,

		"tls": nil, "tls_ca": nil, "ssl": {"useSsl"}, "useSSL": nil, "requireSSL": nil, "sslaccept": nil,
		"ssl-mode":               {"ssl_mode", "sslmode", "sslMode"},
		"ssl-ca":                 {"ssl_ca", "sslca", "sslrootcert", "serverSslCert"},
		"ssl-cert":               {"ssl_cert", "sslcert"},
		"ssl-key":                {"ssl_key", "sslkey"},
		"trustServerCertificate": nil,
		"ssl_verify_cert":        {"verifyServerCertificate"},
		"ssl_verify_identity":    {"ssl-verify-server-cert", "sslverify"},
		"tls-version":            {"tls-versions", "tlsVersions", "enabledTLSProtocols", "enabledSslProtocolSuites"},
	},
	// Every column is binary or an integer, so no character set or time zone applies.
	Ignored: append(sqlurl.FrameworkParameters(), strings.Fields(`parseTime loc time_zone multiStatements interpolateParams
		allowNativePasswords clientFoundRows columnsWithAlias maxAllowedPacket readTimeout writeTimeout rejectReadOnly checkConnLiveness
		compress read_timeout write_timeout wait_timeout strict sql_mode init_command prefer_socket use_unicode binary_prefix
		useUnicode characterEncoding connectionCollation serverTimezone connectionTimeZone useLegacyDatetimeCode zeroDateTimeBehavior
		autoReconnect allowPublicKeyRetrieval allowMultiQueries rewriteBatchedStatements cachePrepStmts useServerPrepStmts
		prepStmtCacheSize prepStmtCacheSqlLimit createDatabaseIfNotExist permitMysqlScheme
		multipleStatements dateStrings supportBigNumbers bigNumberStrings decimalNumbers waitForConnections queueLimit
		enableKeepAlive keepAliveInitialDelay`)...),
	Unsupported: map[string]string{
		"sslidentity":                 "convert the PKCS #12 file to PEM, and set ssl-cert and ssl-key",
		"trustCertificateKeyStoreUrl": "convert the key store to PEM, and set ssl-ca",
		"ssl-capath":                  "put the certificates in one file, and set ssl-ca",
		"ssl-crl":                     noRevocation,
		"ssl-crlpath":                 noRevocation,
	},
}

// parseURL returns the driver's configuration and the size of the pool.
func parseURL(options adapters.Options) (c *mysql.Config, maxConnections int, err error) {
	u, p, err := urlSpec.Parse(options.URL)
	if err != nil {
		return nil, 0, err
	}
	c = mysql.NewConfig()
	password, _ := u.User.Password()
	c.User, c.Passwd = cmp.Or(p.Values["user"], u.User.Username()), cmp.Or(p.Values["password"], password)
	if c.DBName = strings.TrimPrefix(u.Path, "/"); c.DBName == "" {
		return nil, 0, errors.New("url names no database: write mysql://USER:PASSWORD@HOST/DATABASE")
	}
	switch socket := p.Values["socket"]; {
	case socket != "":
		c.Net, c.Addr = "unix", options.Path(socket)
	case u.Hostname() == "":
		return nil, 0, errors.New("url names no host: write mysql://USER:PASSWORD@HOST/DATABASE, or add ?socket=PATH")
	default:
		c.Net, c.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	}
	// Go programs write timeout as a duration. Rails writes a number, which its MySQL adapter does not use.
	goTimeout, _ := time.ParseDuration(p.Values["timeout"])
	c.Timeout = cmp.Or(time.Duration(p.GetInt("connect_timeout", 0, 0))*time.Second,
		time.Duration(p.GetInt("connectTimeout", 0, 0))*time.Millisecond, max(goTimeout, 0), 10*time.Second)
	c.MaxAllowedPacket = 0 // ask the server
	c.InterpolateParams, c.MultiStatements = true, true
	c.Logger = &mysql.NopLogger{} // its errors reach the caller too
	maxConnections = p.GetInt("pool_max_conns", 1, 10)
	err = configureTLS(c, p, u.Hostname(), options)
	return c, maxConnections, errors.Join(p.Err(), err)
}
