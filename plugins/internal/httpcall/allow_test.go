package httpcall

import (
	"net/netip"
	"strings"
	"testing"
)

// Nothing in this file opens a connection.

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 100.63.255.255 172.32.0.1 ::ffff:8.8.8.8 2606:4700::1 64:ff9b::808:808",
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200
			168.63.129.16 192.0.0.192 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 fe80::1 fe80::1%eth0 2606:4700::1%eth0 fd00:ec2::254 fec0::1 ff02::1
			64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %v", address, want)
			}
		}
	}
}

func TestWhichHostsAreAllowed(t *testing.T) {
	for _, test := range []struct {
		entries, host string
		want          access
	}{
		{"", "a.test:80", refused},
		{"a.test", "A.Test.:8080", named},
		{"a.test", "b.a.test:80", refused},
		{"a.test", "a.test.evil.test:80", refused},
		{"a.test:443", "a.test:443", named},
		{"a.test:443", "a.test:6379", refused},
		{"*.a.test", "c.b.a.test:80", named},
		{"*.a.test", "a.test:80", refused},
		{"*.a.test", "evila.test:80", refused},
		{"*.0.0.1", "127.0.0.1:80", refused},
		{"*.a.test", "[::1%.a.test]:80", refused},
		{"[::1]:80", "[0:0::1]:80", named},
		{"::1", "[::1]:81", named},
		{"*", "localhost:80", ifPublic},
		{"*:443", "a.test:80", refused},
		{"* a.test", "a.test:80", named},
	} {
		allowed, err := ParseAllowed(strings.Fields(test.entries))
		if got := allowed.judge(test.host); err != nil || got != test.want {
			t.Errorf("%q for %s: got %d, %v; want %d", test.entries, test.host, got, err, test.want)
		}
	}
}

func TestEntriesThatWouldNeverMatchAreRefused(t *testing.T) {
	for _, entry := range []string{"", "https://a.test", "a.test/path", "a.test:0", "a.test:70000", "*a.test", "a.*.test", ".a.test", "10.0.0.0/8", "u@a.test"} {
		if _, err := ParseAllowed([]string{entry}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}
