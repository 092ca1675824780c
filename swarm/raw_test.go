package swarm_test

import (
	"net/http"
	"strings"
	"testing"

	engine "github.com/docker/docker/api/types/swarm"
	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure/swarm"
)

// The library avoids these requests, so only here is the fake held to the real answers.
func TestFakeAnswersAsDockerDoes(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, hosts []*host) {
		manager, other := hosts[0], hosts[1]
		answers := func(h *host, request, body string, status int, text string) {
			t.Helper()
			method, path, _ := strings.Cut(request, " ")
			reply := h.raw(method, path, body)
			assert.Equal(t, status, reply.Code, request)
			assert.Contains(t, reply.Body.String(), text, request)
		}
		const listen = `"ListenAddr": "0.0.0.0"`
		answers(other, "GET /swarm", "", 503, "not a swarm manager. Use")
		answers(other, "POST /swarm/leave?force=1", "", 503, "not part of a swarm")
		answers(other, "POST /swarm/init", "{}", 400, "invalid empty address")
		answers(other, "POST /swarm/init", `{`+listen+`, "DataPathPort": 80}`, 500, "valid range")
		answers(other, "POST /swarm/init", `{`+listen+`, "DefaultAddrPool": ["junk"]}`, 400, "invalid JSON")
		answers(other, "POST /swarm/join", `{`+listen+`, "RemoteAddrs": ["192.0.2.1"], "JoinToken": "junk"}`, 500, "invalid join token")

		answers(manager, "POST /swarm/init", `{`+listen+`, "Spec": {"CAConfig": {"NodeCertExpiry": 1}}}`, 500, "error updating cluster settings")
		answers(manager, "POST /swarm/init", `{`+listen+`}`, 503, "already part of a swarm")
		answers(manager, "POST /swarm/leave", "", 503, "attempting to leave")
		answers(manager, "POST /swarm/unlock", "{}", 409, "not locked")
		answers(manager, "POST /swarm/update?version=1", "{}", 500, "update out of sequence")
		update := "POST /swarm/update?version=" + get[engine.Swarm](manager, "/swarm").Version.String()
		answers(manager, update, `{"Name": "mine"}`, 400, "must be named")
		answers(manager, update, `{"CAConfig": {"SigningCAKey": "k"}}`, 400, "signing CA cert must also be provided")

		id := other.join(manager, swarm.RoleWorker)
		answers(other, "GET /nodes", "", 503, "Worker nodes can't")
		answers(manager, "GET /nodes/"+id[:10], "", http.StatusOK, id)
		answers(manager, "GET /nodes/absent", "", 404, "not found")
		answers(manager, "POST /nodes/"+id+"/update?version=1", `{"Availability": "active"}`, 400, "invalid Role")
		answers(manager, "POST /nodes/"+id+"/update?version=1", `{"Role": "worker", "Availability": "active"}`, 500, "update out of sequence")
		answers(manager, "POST /nodes/node-1/update?version=1", `{"Role": "worker", "Availability": "active"}`, 400, "last manager")
		answers(manager, "DELETE /nodes/"+id, "", 400, "is not down")
		answers(manager, "DELETE /nodes/node-1?force=1", "", 400, "must be demoted")
		other.leave()
		other.join(manager, swarm.RoleWorker)
		answers(manager, "GET /nodes/node-2", "", 400, "is ambiguous")
	})
}
