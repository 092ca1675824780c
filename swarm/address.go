package swarm

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
)

const defaultPort = "2377"

// address is an IP address or a name, with or without a port.
type address struct{ host, port string }

func parseAddress(text string) (address, error) {
	a := address{host: text}
	if host, port, err := net.SplitHostPort(text); err == nil {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return a, errors.New("its port must be a number from 1 to 65535, and it takes no scheme")
		}
		a = address{host, port}
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		a.host = text[1 : len(text)-1]
	}

	if ip, ok := a.ip(); ok {
		a.host = ip.String()
		return a, nil
	}
	numeric := a.host != "" && strings.Trim(a.host, "0123456789.") == ""
	if numeric || a.host != strings.TrimSpace(a.host) || strings.ContainsAny(a.host, "/:[]%,@") || strings.ContainsFunc(a.host, unicode.IsControl) {
		return a, errors.New("it is neither an IP address nor a name")
	}
	return a, nil
}

// addressOf parses text that has been validated.
func addressOf(text string) address {
	a, _ := parseAddress(text)
	return a
}

func (a address) ip() (netip.Addr, bool) {
	ip, err := netip.ParseAddr(a.host)
	return ip.Unmap(), err == nil && ip.Zone() == ""
}

func (a address) wildcard() bool {
	ip, ok := a.ip()
	return a.host == "" || ok && ip.IsUnspecified()
}

// withPort gives the address the default port, if it has none.
func (a address) withPort() address { return address{a.host, cmp.Or(a.port, defaultPort)} }

func (a address) String() string {
	if a.port == "" {
		return a.host
	}
	return net.JoinHostPort(a.host, a.port)
}

// endpoints are a daemon's own addresses, which it takes only when it creates or joins a swarm.
type endpoints struct{ advertise, listen, dataPath string }

func (e endpoints) validate(problems *errs.Problems) {
	const maxInterfaceName = 15
	check := func(field, text string, wildcardOK, portOK bool) {
		a, err := parseAddress(text)
		_, isIP := a.ip()
		switch {
		case text == "":
		case err != nil:
			problems.Add(field, "%q: %v", text, err)
		case a.wildcard() && !wildcardOK:
			problems.Add(field, "%q must name one address or interface, not all", text)
		case a.port != "" && !portOK:
			problems.Add(field, "%q takes no port; set the swarm's DataPathPort instead", text)
		case !isIP && len(a.host) > maxInterfaceName && strings.Contains(a.host, "."):
			problems.Add(field, "%q must be an IP address or an interface; Docker does not resolve host names here", text)
		}
	}
	check("advertiseAddr", e.advertise, false, true)
	check("listenAddr", e.listen, true, true)
	check("dataPathAddr", e.dataPath, false, false)
}

// forDaemon returns the addresses in the forms that the daemon takes.
func (e endpoints) forDaemon() endpoints {
	advertise, listen := addressOf(e.advertise), addressOf(e.listen).withPort()
	listen.host = cmp.Or(listen.host, "0.0.0.0")
	dataPath := addressOf(e.dataPath).host
	if _, isIP := advertise.ip(); !isIP {
		// A join ignores an unknown interface to advertise, but rejects an unknown data path interface.
		// The data path defaults to the advertised interface, so naming it gets the typo reported.
		dataPath = cmp.Or(dataPath, advertise.host)
	}
	return endpoints{advertise.String(), listen.String(), dataPath}
}

// changes lists the addresses that were given, and any further settings that are not empty.
func (e endpoints) changes(further map[string]string) []ensure.Change {
	texts := map[string]string{"advertiseAddr": e.advertise, "listenAddr": e.listen, "dataPathAddr": e.dataPath}
	maps.Copy(texts, further)
	return diff.Texts(nil, withoutEmpty(texts))
}
