package redis

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/authority"
)

// topology is what follows the "+" in a scheme.
type topology string

const (
	sentinel   topology = "sentinel"
	cluster    topology = "cluster"
	unixSocket topology = "unix"
)

// target is a parsed URL.
type target struct {
	topology topology
	// network is a single server's, as net.Dial takes it.
	network string
	options goredis.UniversalOptions
}

func parseTarget(options adapters.Options) (target, error) {
	scheme, _, _ := strings.Cut(options.URL, ":")
	transport, shape, _ := strings.Cut(scheme, "+")
	t := target{topology: topology(shape)}
	u, err := adapters.ParseURL(options.URL, listParameters(t.topology)...)
	if err != nil {
		return t, err
	}
	parameters, err := normalizeParameters(u, t.topology)
	if err != nil {
		return t, err
	}
	t.options = goredis.UniversalOptions{
		Username: parameters.Get("username"), Password: parameters.Get("password"), MasterName: parameters.Get("master"),
		SentinelUsername: parameters.Get("sentinel_user"), SentinelPassword: parameters.Get("sentinel_password"),
		// Nothing here needs RESP3, whose clients look for pushed messages around every command.
		Protocol: 2, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		// Commands are tried again as a whole, and callers back off.
		DialerRetries: 1,
	}
	if t.topology == sentinel && t.options.MasterName == "" {
		return t, errors.New(`url needs the parameter "master", the name that Sentinel knows the server by`)
	}
	err = cmp.Or(t.setAddresses(u, parameters), t.setDatabase(parameters.Get("db")), t.setTuning(parameters),
		t.setTLS(transport == "rediss" || transport == "valkeys", parameters, options))
	return t, err
}

func (t *target) setAddresses(u *url.URL, parameters url.Values) error {
	defaultPort := "6379"
	switch t.topology {
	case unixSocket:
		if u.Host != "" || u.Path == "" {
			return fmt.Errorf("url needs the socket's absolute path and no host: write %s://[USER:PASSWORD@]/PATH[?db=NUMBER]", u.Scheme)
		}
		t.network, t.options.Addrs = "unix", []string{u.Path}
		return nil
	case sentinel:
		defaultPort = "26379"
	}
	switch family := strings.TrimPrefix(parameters.Get("family"), "IPv"); family {
	case "", "0":
		t.network = "tcp"
	case "4", "6":
		t.network = "tcp" + family
	default:
		return errors.New(`url parameter "family" must be 0, 4 or 6`)
	}
	for _, host := range append([]string{u.Host}, parameters["addr"]...) {
		address, err := parseAddress(host, defaultPort)
		if err != nil {
			return err
		}
		t.options.Addrs = append(t.options.Addrs, address)
	}
	return nil
}

func parseAddress(host, defaultPort string) (string, error) {
	u := url.URL{Host: host}
	name, port := u.Hostname(), cmp.Or(u.Port(), defaultPort)
	if name == "" || strings.Contains(name, ",") || strings.Contains(name, ":") && !strings.HasPrefix(host, "[") {
		return "", errors.New("url needs one HOST[:PORT]; with Sentinel or Cluster, name more as ?addr=HOST:PORT&addr=HOST:PORT")
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", errors.New("url has a port that is not between 1 and 65535")
	}
	return net.JoinHostPort(name, port), nil
}

func (t *target) setDatabase(number string) error {
	database, err := strconv.ParseUint(cmp.Or(number, "0"), 10, 31)
	if err != nil {
		return errors.New(`url has a path or a "db" parameter that is not a database number, such as /0`)
	}
	if database != 0 && t.topology == cluster {
		return errors.New("url names a database, but a cluster has only database 0")
	}
	t.options.DB = int(database)
	return nil
}

func (t *target) setTuning(parameters url.Values) error {
	// Every resend must come while the server still remembers the first answer.
	const maxTimeout = 30 * time.Second
	timeout, err := parseTimeout(cmp.Or(parameters.Get("timeout"), "5s"))
	if err != nil || timeout <= 0 || timeout > maxTimeout {
		return fmt.Errorf(`url parameter "timeout" must be a duration of at most %s, such as 10s`, maxTimeout)
	}
	size, err := strconv.Atoi(cmp.Or(parameters.Get("pool_size"), "32"))
	if err != nil || size < 1 || size > 10_000 {
		return errors.New(`url parameter "pool_size" must be a number from 1 to 10000`)
	}
	t.options.PoolSize = size
	for name, field := range map[string]*time.Duration{
		"dial_timeout": &t.options.DialTimeout, "read_timeout": &t.options.ReadTimeout, "write_timeout": &t.options.WriteTimeout,
	} {
		value, err := parseTimeout(cmp.Or(parameters.Get(name), "0"))
		if err != nil {
			return fmt.Errorf("url parameter %q must be a duration or a number of seconds", name)
		}
		// Other clients write 0 or -1 for no timeout.
		if *field = timeout; value > 0 {
			*field = min(value, maxTimeout)
		}
	}
	return nil
}

func (t *target) setTLS(schemeIsTLS bool, parameters url.Values, options adapters.Options) error {
	enabled, err := parseBoolParameter(parameters, "tls", schemeIsTLS)
	switch {
	case err != nil:
	case enabled:
		t.options.TLSConfig, err = tlsConfig(parameters, options)
	case schemeIsTLS:
		err = errors.New(`url has a TLS scheme, but its parameter "tls" or "ssl" is false`)
	default:
		if i := slices.IndexFunc(tlsParameters, parameters.Has); i >= 0 {
			err = fmt.Errorf("url sets the TLS option %q, which needs a rediss:// url", tlsParameters[i])
		}
	}
	return err
}

func tlsConfig(parameters url.Values, options adapters.Options) (*tls.Config, error) {
	path := func(name string) string { return options.Path(parameters.Get(name)) }
	skipVerify, err := parseBoolParameter(parameters, "skip_verify", false)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: parameters.Get("server_name"), InsecureSkipVerify: skipVerify}
	if parameters.Has("ca") {
		roots, err := authority.Load(path("ca"))
		if err != nil {
			return nil, fmt.Errorf(`url parameter "ca": %w`, err)
		}
		config.RootCAs = roots
	}
	if parameters.Has("cert") != parameters.Has("key") {
		return nil, errors.New(`url parameters "cert" and "key" must be given together`)
	}
	if parameters.Has("cert") {
		pair, err := tls.LoadX509KeyPair(path("cert"), path("key"))
		if err != nil {
			return nil, fmt.Errorf(`url parameters "cert" and "key": %w`, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (t target) connect() goredis.UniversalClient {
	switch t.topology {
	case sentinel:
		return goredis.NewFailoverClient(t.options.Failover())
	case cluster:
		options := t.options.Cluster()
		// A dead master sends no redirect, and the default would look for its heir after a minute.
		options.ClusterStateReloadInterval = 3 * time.Second
		return goredis.NewClusterClient(options)
	}
	options := t.options.Simple()
	options.Network = t.network
	return goredis.NewClient(options)
}
