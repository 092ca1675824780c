// Package dockerapi sends the swarm requests of Docker's Engine API, and decides whether each failure
// is worth a retry.
//
// Docker replaces a whole spec on every update, and daemons have fields that Docker's Go types lack. So
// requests go at the daemon's own API version, a spec is kept as the JSON that the daemon sent, and an
// update patches only the members that change.
package dockerapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"sync/atomic"

	"github.com/docker/docker/api/types/versions"

	"github.com/ensure/ensure/internal/errs"
)

const minVersion = "1.40"

// Client talks to one daemon, or to any of several managers. It is safe for concurrent use.
type Client struct {
	host     string
	id       ServerID
	failover *failover // if set, the fields below are unused

	base     url.URL
	pooled   *http.Transport
	unpooled *http.Transport // opens a connection for each request
	version  atomic.Pointer[string]
}

// Host returns the daemon's address.
func (c *Client) Host() string { return c.host }

// ServerID tells daemons apart, so that the clients of one daemon share their plans in a dry run.
type ServerID string

// ServerID returns the daemon's address, unless [ConnectThrough] was given another ID.
func (c *Client) ServerID() ServerID { return c.id }

// Close closes the idle connections, and ends the dials that outlived their requests.
func (c *Client) Close() {
	if c.FailsOver() {
		for _, manager := range c.failover.managers {
			manager.Close()
		}
		return
	}
	c.pooled.CloseIdleConnections()
	c.unpooled.CloseIdleConnections()
}

// Version returns the daemon's API version, as of its latest response. Only the first call sends a request.
func (c *Client) Version(ctx context.Context) (string, error) {
	if c.FailsOver() {
		manager, err := c.failover.choose(ctx)
		if err != nil {
			return "", err
		}
		c = manager
	}
	if c.version.Load() == nil {
		if _, err := c.exchange(ctx, request{method: http.MethodGet, path: "/_ping"}); err != nil {
			return "", readFailure(err)
		}
	}
	version := c.version.Load()
	switch {
	case version == nil:
		return "", readFailure(errors.New("the response names no API version; is this a Docker daemon?"))
	case versions.LessThan(*version, minVersion):
		c.version.Store(nil) // the next call may find it upgraded
		return "", errs.Refused(
			"the daemon's API version is %s, and %s (Docker 19.03) or later is needed; upgrade Docker", *version, minVersion)
	default:
		return *version, nil
	}
}

var versionForm = regexp.MustCompile(`^[0-9]+\.[0-9]+$`)

// noteVersion follows a daemon that is upgraded while the client lives. At the old version, the new
// daemon would clear the newer fields from each spec that it is sent.
func (c *Client) noteVersion(response *http.Response) {
	if version := response.Header.Get("Api-Version"); versionForm.MatchString(version) {
		c.version.Store(&version)
	}
}
