package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/textsearch"
)

// HTTP holds when the response to a GET request has an acceptable status and, if Pattern is set, a matching
// body.
type HTTP struct {
	// URL is an http or https URL, or has any other scheme that the transport of Client supports. An empty
	// host, as in "http://:8080/", means localhost. The URL's password and query appear in no error or log.
	URL string

	// Header is sent with each request. It appears in no error or log.
	Header http.Header

	// Statuses are the acceptable status codes. An empty list means any code from 200 to 299.
	Statuses []int

	// Pattern, if set, must match within the first 16 MiB of the response body.
	Pattern string

	// Client sends the requests. The default client follows a redirect unless its status is in Statuses,
	// honours the environment's proxy variables, and keeps no connection open.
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
	return text
}

func (c HTTP) wantedStatuses() string {
	if len(c.Statuses) == 0 {
		return "2xx"
	}
	return fmt.Sprint(c.Statuses)
}

// validate records the condition's problems in w, and returns the URL's host.
func (c HTTP) validate(w *wait) string {
	for i, status := range c.Statuses {
		if status < 100 || status > 999 {
			w.addProblem(itemPath("statuses", i), "%d is not an HTTP status", status)
		}
	}
	w.checkNotNegative("requestTimeout", c.RequestTimeout)
	const controls, separators = "\r\n\x00", ` "(),/:;<=>?@[\]{}`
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

func (c HTTP) validateURL(w *wait) (host string) {
	u, err := url.Parse(c.URL)
	web := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if err == nil && !web && u.Scheme != "" && u.Opaque == "" && c.Client != nil && c.Client.Transport != nil {
		return u.Hostname() // the caller's transport may know the scheme
	}
	if !web || u.Host == "" {
		w.addProblem("url", `must have the form "http://host:port/path"`)
		return ""
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		w.addProblem("url", "the port %s is not from 1 to 65535", u.Port())
	}
	return u.Hostname()
}

func (c HTTP) prepare(_ context.Context, w *wait) *node {
	local, stream := isLoopback(c.validate(w)), w.compile(c.Pattern)
	urlField := fieldPath(w.path, "url")
	if c.Client == nil {
		c.Client = c.defaultClient()
		w.closers = append(w.closers, c.Client.CloseIdleConnections) // which also ends abandoned dials
	}
	return leaf(func(ctx context.Context) observation {
		match, err := c.get(ctx, stream)
		if err == nil {
			return observation{met: true, match: match}
		}
		err = errs.Redact(err, c.secrets()) // a peer that is not an HTTP server may echo the request
		seen := observation{detail: c.shownURL() + ": " + err.Error(), cause: err, next: w.after(slowPace)}
		if scheme, _, _ := strings.Cut(c.URL, ":"); err.Error() == fmt.Sprintf("unsupported protocol scheme %q", strings.ToLower(scheme)) {
			seen.fatal = errs.Invalid(urlField, "%w", err) // package http has no type for this error
		}
		// A refusal after a redirect means that the first server did answer, so it is polled slowly.
		if local && isAny(err, errsRefused) && !errors.Is(err, errRedirected) {
			seen.next = w.after(fastPace)
		}
		return seen
	})
}

func (c HTTP) defaultClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DisableKeepAlives:   true,
			TLSHandshakeTimeout: defaultConnectTimeout,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				return dial(ctx, network, address, defaultConnectTimeout)
			},
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			const maxRedirects = 10
			defaultToLocalhost(next.URL)
			if len(via) >= maxRedirects || slices.Contains(c.Statuses, next.Response.StatusCode) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

func (c HTTP) secrets() []string {
	_, query, _ := strings.Cut(c.URL, "?")
	return slices.Concat(append(slices.Collect(maps.Values(c.Header)), []string{query})...)
}

// defaultToLocalhost fills in the host of a URL such as "http://:8080/". Without a host name, package
// http does not know that the URL is local, and sends the request to HTTP_PROXY.
func defaultToLocalhost(u *url.URL) {
	if (u.Scheme == "http" || u.Scheme == "https") && strings.HasPrefix(u.Host, ":") {
		u.Host = "localhost" + u.Host
	}
}

var errRedirected = errors.New("after a redirect")

func (c HTTP) get(ctx context.Context, stream *textsearch.Stream) (textsearch.Match, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.RequestTimeout, defaultConnectTimeout+defaultReadTimeout))
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	target, err := url.Parse(c.URL)
	if err != nil {
		return textsearch.Match{}, err
	}
	defaultToLocalhost(target)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return textsearch.Match{}, err
	}
	maps.Copy(request.Header, c.Header.Clone())
	request.Host = cmp.Or(c.Header.Get("Host"), request.Host)

	response, err := c.Client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if connected.Load() && isAny(err, errsRefused) {
			return textsearch.Match{}, fmt.Errorf("%w: %w", errRedirected, failure.Err)
		}
		return textsearch.Match{}, failure.Err // a url.Error quotes the whole URL, secrets included
	}
	defer func() { _ = response.Body.Close() }()

	status := response.StatusCode
	switch {
	case !slices.Contains(c.Statuses, status) && (len(c.Statuses) > 0 || status/100 != 2):
		return textsearch.Match{}, fmt.Errorf("status %d", status)
	case stream == nil:
		return textsearch.Match{}, nil
	default:
		return responseReader{stream: stream, limit: 16 << 20}.read(response.Body, cancel)
	}
}
