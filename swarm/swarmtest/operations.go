package swarmtest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/filters"
	engine "github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/api/types/versions"
)

type operation struct {
	name   string
	handle func(*daemon, request) (any, *Fault)
}

// operations are found by method and path, in which * is an object's name or ID.
var operations = map[string]operation{
	"HEAD /_ping":          {"SystemPing", ping},
	"GET /_ping":           {"SystemPing", ping},
	"GET /info":            {"SystemInfo", (*daemon).info},
	"POST /swarm/init":     {"SwarmInit", (*daemon).init},
	"POST /swarm/join":     {"SwarmJoin", (*daemon).join},
	"POST /swarm/leave":    {"SwarmLeave", (*daemon).leave},
	"POST /swarm/unlock":   {"SwarmUnlock", (*daemon).unlock},
	"GET /swarm":           {"SwarmInspect", managed((*cluster).inspect)},
	"POST /swarm/update":   {"SwarmUpdate", managed((*cluster).update)},
	"GET /swarm/unlockkey": {"SwarmUnlockkey", managed((*cluster).showUnlockKey)},
	"GET /nodes":           {"NodeList", managed((*cluster).listNodes)},
	"GET /nodes/*":         {"NodeInspect", managed((*cluster).inspectNode)},
	"POST /nodes/*/update": {"NodeUpdate", managed((*cluster).updateNode)},
	"DELETE /nodes/*":      {"NodeDelete", managed((*cluster).deleteNode)},

	"GET /services":           {"ServiceList", managed((*cluster).listServices)},
	"GET /services/*":         {"ServiceInspect", managed((*cluster).inspectService)},
	"POST /services/create":   {"ServiceCreate", managed((*cluster).createService)},
	"POST /services/*/update": {"ServiceUpdate", managed((*cluster).updateService)},
	"DELETE /services/*":      {"ServiceDelete", managed((*cluster).deleteService)},
	"GET /services/*/logs":    {"ServiceLogs", managed((*cluster).serviceLogs)},
	"GET /tasks/*/logs":       {"TaskLogs", managed((*cluster).taskLogs)},
	"GET /tasks":              {"TaskList", managed((*cluster).listTasks)},

	"GET /secrets":           {"SecretList", managed(secrets.list)},
	"GET /secrets/*":         {"SecretInspect", managed(secrets.inspect)},
	"POST /secrets/create":   {"SecretCreate", managed(secrets.create)},
	"POST /secrets/*/update": {"SecretUpdate", managed(secrets.update)},
	"DELETE /secrets/*":      {"SecretDelete", managed(secrets.delete)},
	"GET /configs":           {"ConfigList", managed(configs.list)},
	"GET /configs/*":         {"ConfigInspect", managed(configs.inspect)},
	"POST /configs/create":   {"ConfigCreate", managed(configs.create)},
	"POST /configs/*/update": {"ConfigUpdate", managed(configs.update)},
	"DELETE /configs/*":      {"ConfigDelete", managed(configs.delete)},

	"GET /networks":         {"NetworkList", (*daemon).listNetworks},
	"GET /networks/*":       {"NetworkInspect", managed((*cluster).inspectNetwork)},
	"POST /networks/create": {"NetworkCreate", managed((*cluster).createNetwork)},
	"DELETE /networks/*":    {"NetworkDelete", managed((*cluster).deleteNetwork)},
}

func route(method, path string) (op operation, id string) {
	if op, ok := operations[method+" "+path]; ok {
		return op, ""
	}
	const idSegment = 2
	if segments := strings.Split(path, "/"); len(segments) > idSegment {
		id, segments[idSegment] = segments[idSegment], "*"
		if op, ok := operations[method+" "+strings.Join(segments, "/")]; ok {
			return op, id
		}
	}
	return operation{method + " " + path, func(*daemon, request) (any, *Fault) {
		return nil, refusal(http.StatusNotFound, "page not found")
	}}, ""
}

func ping(*daemon, request) (any, *Fault) { return "OK", nil }

// managed makes an operation that only a manager with quorum carries out.
func managed(handle func(*cluster, request) (any, *Fault)) func(*daemon, request) (any, *Fault) {
	return func(d *daemon, r request) (any, *Fault) {
		if failure := d.checkManager(); failure != nil {
			return nil, failure
		}
		if failure := d.checkQuorum(); failure != nil {
			return nil, failure
		}
		return handle(d.cluster, r)
	}
}

type request struct {
	version string // of the API
	id      string
	query   url.Values
	filters filters.Args
	body    []byte
}

func (r request) atLeast(version string) bool { return !versions.LessThan(r.version, version) }

func (r request) decode(into any) *Fault {
	if err := json.Unmarshal(r.body, into); err != nil {
		return refusal(http.StatusBadRequest, "invalid JSON: %v", err)
	}
	return nil
}

func (r request) flag(name string) bool {
	return !slices.Contains([]string{"", "0", "no", "false", "none"}, r.query.Get(name))
}

func (r request) checkVersion(current engine.Version) *Fault {
	switch version, err := strconv.ParseUint(r.query.Get("version"), 10, 64); {
	case err != nil:
		return refusal(http.StatusBadRequest, "invalid version: %v", err)
	case version != current.Index:
		return rpcRefusal(http.StatusInternalServerError, "Unknown", "update out of sequence")
	default:
		return nil
	}
}
