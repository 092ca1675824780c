package openshifttest

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type request struct {
	*http.Request
	key
	group          string
	subresource    string
	body           []byte
	responseHeader http.Header
}

var apiPath = regexp.MustCompile(`^/(?:api/v1|apis/([^/]+)/v1)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/([^/]+))?$`)

func parseRequest(r *http.Request, body []byte, responseHeader http.Header) request {
	parsed := request{Request: r, body: body, responseHeader: responseHeader}
	if parts := apiPath.FindStringSubmatch(r.URL.Path); parts != nil {
		parsed.group, parsed.key, parsed.subresource = parts[1], key{namespace: parts[2], resource: parts[3], name: parts[4]}, parts[5]
	}
	return parsed
}

func (r request) verb() string {
	if r.Method == http.MethodGet && r.name == "" {
		if watches, _ := strconv.ParseBool(r.URL.Query().Get("watch")); watches {
			return "watch"
		}
		return "list"
	}
	return cmp.Or(map[string]string{http.MethodPost: "create", http.MethodPut: "update"}[r.Method], strings.ToLower(r.Method))
}

func (r request) operation() string {
	return r.verb() + " " + strings.TrimSuffix(cmp.Or(r.resource, r.URL.Path)+"/"+r.subresource, "/")
}

func (r request) user() (name string, groups []string) {
	const loggedIn = "system:authenticated"
	if groups = slices.Clone(r.Header.Values("Impersonate-Group")); !slices.Contains(groups, loggedIn) {
		groups = append(groups, loggedIn)
	}
	return cmp.Or(r.Header.Get("Impersonate-User"), "admin"), groups
}

func (r request) warn(text string) { r.responseHeader.Add("Warning", "299 - "+strconv.Quote(text)) }
