package dockerapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/fake"
)

// A host that loses its power in the middle of a request never closes the connection.
func TestARequestToASilentManagerEnds(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		synctest.Test(t, func(t *testing.T) {
			c := &Client{failover: &failover{choosing: make(chan struct{}, 1)}}
			for i := range 2 {
				pipes := &fake.Pipes{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if i == 0 && strings.Contains(r.URL.Path, "/nodes") {
						<-r.Context().Done()
					}
					w.Header().Set("Api-Version", "1.52")
					_, _ = io.WriteString(w, `{"ID": "one"}`)
				})}
				defer pipes.Close()
				manager, err := ConnectThrough(fmt.Sprint("tcp://manager-", i), "", pipes.Dial)
				require.NoError(t, err)
				c.failover.managers = append(c.failover.managers, manager)
			}
			defer c.Close()

			start, node := time.Now(), request{method: method, path: "/nodes/a"}
			if method == http.MethodGet {
				_, err := read(t.Context(), c, node, func(struct{}) bool { return true })
				require.NoError(t, err)
			} else {
				outcome := c.write(t.Context(), node)
				require.True(t, outcome.Unclear)
				require.NotErrorIs(t, outcome.Err, context.DeadlineExceeded)
				require.NoError(t, c.write(t.Context(), node).Err)
			}
			assert.Equal(t, silenceLimit, time.Since(start))
		})
	}
}
