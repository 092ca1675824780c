package waitfor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ensure/ensure/internal/errs"
)

// HTTP holds when the response to a request has an acceptable status and passes the checks that are set:
// JSON, Pattern and Check, in that order.
type HTTP struct {
	// URL is an http or https URL, or has any other scheme that the transport of Client supports. With the
	// default client, its host is read as for [PortOpen]: "http://localhost:8080/" and "http://:8080/" both try
	// loopback in both IP versions. The URL's password and query appear in no error or log.
	URL string

	// Header is sent with each request. It appears in no error or log.
	Header http.Header

	// Method defaults to GET. Every poll repeats the request, so the request must be safe to repeat. As in
	// a browser, a redirect other than 307 and 308 is followed with GET.
	Method string

	// Body is sent with each request; give its Content-Type in Header. It appears in no error or log.
	Body string

	// Statuses are the acceptable status codes. An empty list means any code from 200 to 299.
	Statuses []int

	// Pattern, if set, must match within the first 16 MiB of the response body.
	Pattern string

	// JSON maps a JSON Pointer (RFC 6901) to the value that the response body must have there, as in
	// {"/status": "UP", "/checks/0/healthy": "true"}. A string is compared without its quotes, and any other
	// value as the server wrote it but without white space, so "1.0" is not "1". The body may have up to 16 MiB.
	JSON map[string]string

	// Check, if set, examines a response that has passed the other checks. An error means "not yet", as for a
	// [Probe]. Check can read the body from its start, and need not close it.
	Check func(*http.Response) error

	// ShowExcerpt quotes the start of a body, or of a JSON value, that does not match, in the result, the error
	// and the log. Leave it off if the response may hold a secret.
	ShowExcerpt bool

	// Client sends the requests. The default client follows a redirect unless its status is in Statuses, keeps
	// cookies during one poll, honours the environment's proxy variables, and keeps no connection open.
	Client *http.Client

	// RequestTimeout limits one request, body included. It defaults to 10 seconds.
	RequestTimeout time.Duration
}

// shownURL returns the URL without the parts that may be secret.
func (c HTTP) shownURL() string {
	u, err := url.Parse(c.URL)
	if err != nil || u.Host == "" {
		return "a URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func (c HTTP) describe(withPatterns bool) string {
	text := c.shownURL() + " to answer " + c.wantedStatuses()
	if c.Pattern != "" {
		text += " with " + describePattern(c.Pattern, withPatterns)
	}
	if len(c.JSON) > 0 && !withPatterns {
		text += " with values in JSON"
	} else if len(c.JSON) > 0 {
		var values []string
		for _, pointer := range slices.Sorted(maps.Keys(c.JSON)) {
			values = append(values, fmt.Sprintf("%q at %s", c.JSON[pointer], describePointer(pointer)))
		}
		text += " with " + strings.Join(firstFew(values), " and ")
	}
	return text
}

func (c HTTP) wantedStatuses() string {
	if len(c.Statuses) == 0 {
		return "2xx"
	}
	return fmt.Sprint(c.Statuses)
}

// validate records the condition's problems in w, and returns the URL's host and port.
func (c HTTP) validate(w *wait) endpoint {
	for i, status := range c.Statuses {
		if status < 100 || status > 999 {
			w.addProblem(itemPath("statuses", i), "%d is not an HTTP status", status)
		}
	}
	w.checkNotNegative("requestTimeout", c.RequestTimeout)
	const controls, separators = "\r\n\x00", ` "(),/:;<=>?@[\]{}`
	if strings.ContainsAny(c.Method, controls+separators) || strings.ContainsFunc(c.Method, func(r rune) bool { return r < ' ' || r > '~' }) {
		w.addProblem("method", "%q is not an HTTP method", c.Method)
	} else if c.Method == http.MethodHead && (c.Pattern != "" || len(c.JSON) > 0) {
		w.addProblem("method", "the response to HEAD has no body for Pattern or JSON to match")
	}
	for _, pointer := range slices.Sorted(maps.Keys(c.JSON)) {
		if !isJSONPointer(pointer) {
			w.addProblem("json["+pointer+"]", `is not a JSON Pointer such as "/checks/0/status"; in a key, write / as ~1 and ~ as ~0`)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Header)) {
		switch {
		case name == "" || strings.ContainsAny(name, controls+separators):
			// The name is not shown, since it may be a whole header line with a token.
			w.addProblem("header", "a name is empty or has a character that HTTP does not allow, such as a colon or a space")
		case strings.ContainsAny(strings.Join(c.Header[name], ""), controls):
			w.addProblem("header["+name+"]", "the value has a character that HTTP does not allow, such as a newline")
		}
	}
	return c.validateURL(w)
}

func (c HTTP) validateURL(w *wait) endpoint {
	u, err := url.Parse(c.URL)
	web := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if err == nil && !web && u.Scheme != "" && u.Opaque == "" && c.Client != nil && c.Client.Transport != nil {
		return endpoint{host: u.Hostname()} // the caller's transport may know the scheme
	}
	if !web || u.Host == "" {
		w.addProblem("url", `must have the form "http://host:port/path"`)
		return endpoint{}
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 16)
	if err != nil || port == 0 {
		w.addProblem("url", "the port %s is not from 1 to 65535", u.Port())
	}
	return endpoint{host: u.Hostname(), port: uint16(port)}
}

func (c HTTP) prepare(_ context.Context, w *wait) *node {
	e, stream := c.validate(w), w.compile(c.Pattern)
	urlField := fieldPath(w.path, "url")
	var port uint16 // unknown with the caller's client, which may dial anywhere
	client := func() *http.Client { return c.Client }
	if c.Client == nil {
		transport := defaultTransport()
		port, client = e.loopbackPort(), func() *http.Client { return c.defaultClient(transport) }
		w.closers = append(w.closers, transport.CloseIdleConnections) // which also ends abandoned dials
	}
	return w.onPort(port, func(ctx context.Context) observation {
		var connected atomic.Bool
		match, err := c.request(ctx, client(), stream, &connected)
		if err == nil {
			return observation{met: true, match: match}
		}
		refused := isAny(err, errsRefused) && !connected.Load()
		// A peer may echo the request. A caller's client may also quote the request in an error of its own.
		if !refused || c.Client != nil {
			err = errs.Redact(err, c.secrets())
		}
		seen := observation{detail: c.shownURL() + ": " + shortText(err.Error()), cause: err, pace: slowPace}
		if scheme, _, _ := strings.Cut(c.URL, ":"); err.Error() == fmt.Sprintf("unsupported protocol scheme %q", strings.ToLower(scheme)) {
			seen.fatal = errs.Invalid(urlField, "%w", err) // package http has no type for this error
		}
		if e.local() && refused {
			seen.pace = fastPace
		}
		return seen
	})
}

func (c HTTP) secrets() []string {
	_, query, _ := strings.Cut(c.URL, "?")
	return slices.Concat(append(slices.Collect(maps.Values(c.Header)), []string{query, c.Body})...)
}
