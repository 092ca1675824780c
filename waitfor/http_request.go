package waitfor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ensure/ensure/internal/textsearch"
)

// maxBody is how much of a response's body is searched for a pattern, or parsed as JSON.
const maxBody = 16 << 20

func defaultTransport() *http.Transport {
	return &http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) {
			if isLoopback(request.URL.Hostname()) { // package http does not know that 0.0.0.0 means this machine
				return nil, nil
			}
			return http.ProxyFromEnvironment(request)
		},
		DisableKeepAlives:   true,
		TLSHandshakeTimeout: defaultConnectTimeout,
		DialContext:         dialHost,
	}
}

// defaultClient returns a client for one poll. It keeps cookies, since a page may redirect until it gets its
// cookie back.
func (c HTTP) defaultClient(transport *http.Transport) *http.Client {
	jar, _ := cookiejar.New(nil) // it never fails
	return &http.Client{
		Transport: transport,
		Jar:       jar,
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

// defaultToLocalhost fills in the host of a URL such as "http://:8080/". Without a host name, package
// http does not know that the URL is local, and sends the request to HTTP_PROXY.
func defaultToLocalhost(u *url.URL) {
	if (u.Scheme == "http" || u.Scheme == "https") && strings.HasPrefix(u.Host, ":") {
		u.Host = "localhost" + u.Host
	}
}

// request sends one request, and returns nil if the response passes every check. It sets connected if it
// reaches any server.
func (c HTTP) request(ctx context.Context, client *http.Client, stream *textsearch.Stream, connected *atomic.Bool) (textsearch.Match, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.RequestTimeout, defaultConnectTimeout+defaultReadTimeout))
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	target, err := url.Parse(c.URL)
	if err != nil {
		return textsearch.Match{}, err
	}
	defaultToLocalhost(target)
	var body io.Reader
	if c.Body != "" {
		body = strings.NewReader(c.Body)
	}
	request, err := http.NewRequestWithContext(ctx, c.Method, target.String(), body)
	if err != nil {
		return textsearch.Match{}, err
	}
	maps.Copy(request.Header, c.Header.Clone())
	request.Host = cmp.Or(c.Header.Get("Host"), request.Host)

	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if connected.Load() && isAny(err, errsRefused) {
			return textsearch.Match{}, fmt.Errorf("after a redirect: %w", failure.Err)
		}
		return textsearch.Match{}, failure.Err // a url.Error quotes the whole URL, secrets included
	}
	defer func() { _ = response.Body.Close() }()
	return c.examine(*response, stream, cancel)
}

// examine makes the checks in turn, each on the body from its start. interrupt makes a read of the body return.
func (c HTTP) examine(response http.Response, stream *textsearch.Stream, interrupt func()) (match textsearch.Match, err error) {
	if status := response.StatusCode; !slices.Contains(c.Statuses, status) && (len(c.Statuses) > 0 || status/100 != 2) {
		var beginning []byte
		if c.ShowExcerpt {
			defer time.AfterFunc(quietPeriod, interrupt).Stop() // an excerpt is not worth a long wait
			beginning, _ = io.ReadAll(io.LimitReader(response.Body, excerptSize))
		}
		return match, c.mismatch(fmt.Errorf("status %d", status), beginning)
	}

	var body io.Reader = response.Body
	var consumed bytes.Buffer
	if len(c.JSON) > 0 {
		if _, err := consumed.ReadFrom(io.LimitReader(body, maxBody+1)); err != nil {
			return match, fmt.Errorf("the body broke off after %d bytes: %s", consumed.Len(), describeReadError(err))
		} else if consumed.Len() > maxBody {
			return match, errors.New("the body has more than the 16 MiB that are parsed as JSON")
		}
		if err := c.checkJSON(consumed.Bytes()); err != nil {
			return match, err
		}
		body = bytes.NewReader(consumed.Bytes())
	} else if c.Check != nil {
		body = io.TeeReader(body, &consumed)
	}
	if stream != nil {
		reader := responseReader{stream: stream, limit: maxBody}
		if c.ShowExcerpt {
			reader.quote = wholeWords
		}
		if c.Check != nil {
			interrupt = func() {} // Check needs the rest of the body, however long the server pauses
		}
		if match, err = reader.read(body, interrupt); err != nil {
			return match, err
		}
	}
	if c.Check == nil {
		return match, nil
	}
	response.Body = io.NopCloser(io.MultiReader(&consumed, response.Body))
	return match, c.Check(&response)
}

// mismatch adds the start of what was received to err, if the caller has asked for an excerpt.
func (c HTTP) mismatch(err error, received []byte) error {
	if !c.ShowExcerpt || len(received) == 0 {
		return err
	}
	return fmt.Errorf("%w: %q", err, wholeWords(received))
}

// wholeWords returns as much of the start of a text as an error may quote, without a word that has been cut in
// two. A server may echo a secret of the request, and half a secret would not be recognized and hidden.
func wholeWords(text []byte) []byte {
	if len(text) < excerptSize {
		return text
	}
	return text[:bytes.LastIndexAny(text[:excerptSize], " \t\r\n\"',;<>")+1]
}
