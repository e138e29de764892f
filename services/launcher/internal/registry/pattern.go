package registry

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	distribution "github.com/distribution/reference"
)

var validHost = regexp.MustCompile("^(?:" + distribution.DomainRegexp.String() + ")$")

// pattern matches a host, or with subdomains set every host below it. With no port it matches any.
type pattern struct {
	host, port string
	subdomains bool
}

type patterns []pattern

func parsePatterns(flag string, texts []string) (patterns, error) {
	var parsed patterns
	for _, text := range texts {
		address, subdomains := strings.CutPrefix(strings.TrimSpace(text), "*.")
		u := url.URL{Host: address}
		_, badAddress := netip.ParseAddr(u.Hostname())
		port, badPort := strconv.ParseUint(cmp.Or(u.Port(), "443"), 10, 16)
		if !validHost.MatchString(address) || badPort != nil || port == 0 ||
			subdomains && badAddress == nil || address[0] == '[' && badAddress != nil {
			// What precedes an @ may be a password.
			shown := text[strings.LastIndex(text, "@")+1:]
			return nil, fmt.Errorf("%s: %q is not a host, host:port or *.suffix, with no scheme, user or path", flag, shown)
		}
		parsed = append(parsed, pattern{canonical(u.Hostname()), u.Port(), subdomains})
	}
	return parsed, nil
}

func (ps patterns) match(u *url.URL) bool {
	host, port := plain(u.Hostname()), portOf(u)
	return slices.ContainsFunc(ps, func(p pattern) bool {
		if p.port != "" && p.port != port {
			return false
		}
		if p.subdomains {
			return strings.HasSuffix(host, "."+p.host)
		}
		return canonical(host) == p.host
	})
}

func portOf(u *url.URL) string {
	if u.Scheme == "http" {
		return cmp.Or(u.Port(), "80")
	}
	return cmp.Or(u.Port(), "443")
}
