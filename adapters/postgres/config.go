package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// validate is [settings.loadConfig] without the files, which are read on first use.
func (s settings) validate() (*config, error) {
	s.parameters = maps.Clone(s.parameters)
	if _, ok := s.parameters["service"]; ok {
		s.hostAddresses = nil // the service names the hosts
	}
	for _, name := range append([]string{"service"}, fileParameters...) {
		delete(s.parameters, name)
	}
	return s.loadConfig()
}

// config is the configuration of a pool, and the search path that was removed from it.
type config struct {
	*pgxpool.Config
	searchPath []string
}

func (s settings) loadConfig() (*config, error) {
	query := url.Values{}
	for name, value := range s.parameters {
		query.Set(name, value)
	}
	// In PostgreSQL's URLs a "+" is not a space.
	pool, err := pgxpool.ParseConfig(strings.TrimSuffix(s.baseURL+"?"+strings.ReplaceAll(query.Encode(), "+", "%20"), "?"))
	if err != nil {
		// The message starts by quoting the URL, in which a backquote is escaped.
		_, problem, _ := strings.Cut(err.Error(), "`: ")
		return nil, errors.New("url is not usable: " + problem)
	}
	pool.MaxConns, pool.PingTimeout = int32(s.maxConnections), 5*time.Second
	c := pool.ConnConfig
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 10*time.Second)
	dialer := &net.Dialer{KeepAliveConfig: s.keepAlive, KeepAlive: -1, Timeout: c.ConnectTimeout}
	c.DialFunc = dialer.DialContext
	c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], s.applicationName)
	// Unnamed statements pass through a transaction pooler, and are planned for the
	// table as it is now, not as it was when it was empty.
	c.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	searchPath, err := extractSearchPath(c.RuntimeParams)
	return &config{pool, searchPath}, errors.Join(err, s.configureHosts(&c.Config))
}

func (s settings) configureHosts(c *pgconn.Config) error {
	var hosts []pgconn.FallbackConfig
	for _, target := range append([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks...) {
		hosts = append(hosts, pgconn.FallbackConfig{Host: target.Host, Port: target.Port})
		if target.TLSConfig != nil {
			target.TLSConfig.MinVersion, target.TLSConfig.MaxVersion = s.minTLSVersion, s.maxTLSVersion
		}
	}
	// A host appears twice if TLS is optional.
	hosts = slices.Compact(hosts)
	if len(hosts) > 1 && c.ValidateConnect == nil {
		c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	if s.hostAddresses == nil {
		return nil
	}
	if len(s.hostAddresses) != len(hosts) || slices.ContainsFunc(s.hostAddresses, func(address string) bool { return net.ParseIP(address) == nil }) {
		return errors.New("url parameter hostaddr must have one IP address for each host")
	}
	c.LookupFunc = func(_ context.Context, name string) (addresses []string, _ error) {
		for i, host := range hosts {
			if host.Host == name {
				addresses = append(addresses, s.hostAddresses[i])
			}
		}
		return addresses, nil
	}
	return nil
}
