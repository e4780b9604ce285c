package httpcall

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// ErrNotAllowed means that a request was for an address outside allow_hosts.
var ErrNotAllowed = errors.New("allow_hosts does not allow it")

// Allowed is an allow_hosts list. The zero value allows nothing.
type Allowed []pattern

// pattern is one entry. Its host is "*", "*.domain", a name or an address, and its
// port is 0 for any.
type pattern struct {
	host string
	port uint16
}

// access is how far a host may be reached.
type access int

const (
	refused access = iota
	// ifPublic leaves it to the address that the name has when it is dialled.
	ifPublic
	// named hosts are trusted wherever they are, so that internal services can be listed.
	named
)

// ParseAllowed reads the entries of allow_hosts. Its error is to follow that name.
func ParseAllowed(entries []string) (Allowed, error) {
	allowed := make(Allowed, len(entries))
	for i, entry := range entries {
		var ok bool
		if allowed[i], ok = parsePattern(entry); !ok {
			// The entry is not shown: it may be a URL with a password.
			return nil, fmt.Errorf(`entry %d must be a host, "*.domain" or "*", with an optional ":port" and no scheme or path`, i+1)
		}
	}
	return allowed, nil
}

func parsePattern(entry string) (pattern, bool) {
	p := pattern{host: strings.Trim(entry, "[]")}
	if host, port, err := net.SplitHostPort(entry); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return pattern{}, false
		}
		p = pattern{host: host, port: uint16(number)}
	}
	p.host = canonical(p.host)
	if _, err := netip.ParseAddr(p.host); err == nil || p.host == "*" {
		return p, true
	}
	name := strings.TrimPrefix(p.host, "*.")
	return p, name != "" && name[0] != '.' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

func canonical(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// judge takes the "host:port" that is about to be dialled.
func (a Allowed) judge(hostPort string) access {
	host, portText, err := net.SplitHostPort(hostPort)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return refused
	}
	host = canonical(host)
	_, err = netip.ParseAddr(host)
	isName := err != nil
	verdict := refused
	for _, p := range a {
		switch {
		case p.port != 0 && p.port != uint16(port):
		case p.host == "*":
			verdict = ifPublic
		case p.host == host, isName && strings.HasPrefix(p.host, "*.") && strings.HasSuffix(host, p.host[1:]):
			return named
		}
	}
	return verdict
}

// special lists what netip calls global unicast but is not the public internet.
var special = []string{
	"0.0.0.0/8",        // this network
	"100.64.0.0/10",    // shared address space, where some clouds have their metadata service
	"168.63.129.16/32", // Azure's platform services
	"192.0.0.0/24",     // protocol assignments
	"192.88.99.0/24",   // 6to4 relays
	"198.18.0.0/15",    // benchmarking
	"240.0.0.0/4",      // reserved
	"2001::/23",        // protocol assignments, Teredo among them
	"2002::/16",        // 6to4, which embeds any IPv4 address
	// Documentation.
	"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20",
}

// isPublic reports whether address is on the public internet.
func isPublic(address netip.Addr) bool {
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(address) }
	address = address.Unmap()
	if within("64:ff9b::/96") { // NAT64 reaches the IPv4 address at its end.
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		(address.Is4() || within("2000::/3")) && !slices.ContainsFunc(special, within)
}
