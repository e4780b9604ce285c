package redis

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

func TestBadURLsAreRefusedByName(t *testing.T) {
	for url, want := range map[string]string{
		"redis://:s3cret@":                                      "HOST",
		"redis://:s3cret@a:1,b:2":                               "addr=",
		"redis://:s3cret@host:70000":                            "port",
		"redis://:s3cret@host/jobs":                             "database number",
		"redis://:s3cret/x@host":                                "malformed",
		"redis://:s3cret@host?timout=1s":                        `did you mean "timeout"`,
		"redis://:s3cret@host?timeout=5000":                     `"timeout"`,
		"redis://:s3cret@host?socket_timeout=soon":              `"read_timeout"`,
		"redis://:s3cret@host?famly=0&protokol=3":               `"famly" (did you mean "family"?), "protokol"`,
		"redis://:s3cret@host?family=5":                         `"family"`,
		"redis://:s3cret@host/1?db=2":                           `"db" more than once`,
		"redis://:s3cret@host?password=other":                   `"password" more than once`,
		"redis://:s3cret@host?prefix=app":                       `"prefix"`,
		"redis://:s3cret@host?ssl_cert_reqs=required":           "rediss://",
		"rediss://:s3cret@host?ssl=false":                       "TLS scheme",
		"rediss://:s3cret@host?ssl_cert_reqs=nome":              `"ssl_cert_reqs"`,
		"rediss://:s3cret@host?skip_verify=yes":                 `"skip_verify"`,
		"rediss://host?skip_verify=true&ssl_cert_reqs=required": `"skip_verify" more than once`,
		"redis+unix://:s3cret@run/redis.sock":                   "absolute path",
		"redis://:s3cret@host?pool_size=0":                      `"pool_size"`,
		"redis://:s3cret@host?ca=ca.pem":                        `"ca"`,
		"rediss://:s3cret@host?ca=missing.pem":                  "missing.pem",
		"rediss://:s3cret@host?ca=url.go":                       "no PEM certificate",
		"rediss://:s3cret@host?cert=cert.pem":                   "together",
		"redis+cluster://:s3cret@host/1":                        "only database 0",
		"redis+sentinel://host?sentinel_password=s3cret":        `"master"`,
	} {
		_, err := adapters.Open([]adapters.Driver{Driver()}, adapters.Options{URL: url})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v; want %s", url, err, want)
		}
	}
}

func TestURLPartsReachTheClient(t *testing.T) {
	got, err := parseTarget(adapters.Options{URL: "rediss+sentinel://me:p%40ss@[::1]/2?master=m&addr=b:1&sentinel_user=u&sentinel_password=p"})
	o := got.options.Failover()
	if err != nil || !slices.Equal(o.SentinelAddrs, []string{"[::1]:26379", "b:1"}) || o.DB != 2 || o.MasterName != "m" || o.TLSConfig == nil ||
		o.Username != "me" || o.Password != "p@ss" || o.SentinelUsername != "u" || o.SentinelPassword != "p" {
		t.Errorf("options = %+v, %v", o, err)
	}
}

func TestProviderURLsAreMapped(t *testing.T) {
	type settings struct {
		network, address, username, password string
		database                             int
		tls, skipVerify                      bool
		dialTimeout, readTimeout             time.Duration
	}
	for url, expected := range map[string]settings{
		"redis://default:p@host?family=0":                         {username: "default", password: "p"},
		"redis://host/?family=6":                                  {network: "tcp6"},
		"redis://p@host":                                          {password: "p"},
		"redis://u@host/3/?password=p&db=3":                       {username: "u", password: "p", database: 3},
		"valkey://host?auth=p&dbindex=2&lazy=true":                {password: "p", database: 2},
		"valkeys://host?protocol=3&health_check_interval=30":      {tls: true},
		"redis://host?ssl=True&ssl_cert_reqs=required":            {tls: true},
		"rediss://host?ssl_cert_reqs=CERT_REQUIRED":               {tls: true},
		"rediss://host?ssl_check_hostname=false":                  {tls: true},
		"rediss://host?ssl_cert_reqs=CERT_NONE":                   {tls: true, skipVerify: true},
		"rediss://host?ssl[verify_peer]=0":                        {tls: true, skipVerify: true},
		"rediss://host?skip_verify=true":                          {tls: true, skipVerify: true},
		"redis://host?timeout=2.5&read_timeout=-1":                {dialTimeout: 2500 * time.Millisecond, readTimeout: 2500 * time.Millisecond},
		"redis://host?socket_connect_timeout=1&socket_timeout=60": {dialTimeout: time.Second, readTimeout: 30 * time.Second},
		"redis+unix://:p@/run/redis.sock?db=1":                    {network: "unix", address: "/run/redis.sock", password: "p", database: 1},
	} {
		expected.network, expected.address = cmp.Or(expected.network, "tcp"), cmp.Or(expected.address, "host:6379")
		expected.dialTimeout, expected.readTimeout = cmp.Or(expected.dialTimeout, 5*time.Second), cmp.Or(expected.readTimeout, 5*time.Second)
		opened, err := adapters.Open([]adapters.Driver{Driver()}, adapters.Options{URL: url})
		if err != nil {
			t.Errorf("%s: %v", url, err)
			continue
		}
		parsed := opened.(*backend).target
		o := parsed.options
		actual := settings{
			parsed.network, o.Addrs[0], o.Username, o.Password, o.DB,
			o.TLSConfig != nil, o.TLSConfig != nil && o.TLSConfig.InsecureSkipVerify, o.DialTimeout, o.ReadTimeout,
		}
		if actual != expected {
			t.Errorf("%s: got %+v, expected %+v", url, actual, expected)
		}
	}
}

func TestUnixSocket(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.Redis("--unixsocket", "redis.sock"))
	q := openQueue(t, "redis+unix://"+filepath.Join(server.Dir, "redis.sock")+"?db=1")
	q.wantWoken(server, q.watch(), "job")
	openQueue(t, "valkey://"+server.Addr()+"/1?family=4").wantCounts(adapters.Counts{Ready: 1})
}

func TestSelfSignedCertificateNeedsSkipVerifyWhichPingReports(t *testing.T) {
	t.Parallel()
	server := testserver.For(t, testserver.RedisTLS("--tls-auth-clients", "no"))
	url := "rediss://" + server.Addr()
	if _, err := openQueue(t, url).backend.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "skip_verify=true") {
		t.Errorf("Ping without skip_verify returned %v", err)
	}
	health, err := openQueue(t, url+"?skip_verify=true").backend.Ping(t.Context())
	if err != nil || !strings.Contains(strings.Join(health.Risks, "\n"), "certificate is not verified") {
		t.Errorf("Ping with skip_verify returned %+v, %v", health, err)
	}
}
