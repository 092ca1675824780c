// Package openshifttest is an in-memory Kubernetes API server for tests, in the manner of
// [net/http/httptest]. It needs no cluster, and client-go can talk to it too.
//
// It models nodes, pods, disruption budgets, DaemonSets, Leases and certificate requests, with resource versions,
// finalizers, the status and approval subresources, eviction, grace periods, label selectors, paged lists, and watches
// with bookmarks. It remembers 5,000 changes or more, and responds to an older version with 410 Gone. Like the real server, it ignores a status
// that is written to the object itself, fills in allocatable while that field is empty, normalises quantities,
// taints a new node, and accepts the approval of any certificate request. Package openshift runs the same
// tests on this server and on a real server.
//
// It also simulates a few other parts of a cluster:
//
//   - a disruption budget is computed from the pods that it selects, at each eviction;
//   - a pod that is terminating on a Ready node is gone two requests later, or within a second while pods are watched;
//   - once a node has a kubelet version, a change to its kubernetes.io/hostname, os or arch label is undone
//     at once (a real kubelet takes seconds, and for the host name waits until it restarts);
//   - a beta.kubernetes.io/os or arch label follows the label without "beta";
//   - [Server.Restart] and [Server.DenyEviction] simulate a restart and an admission webhook.
//
// It does not model:
//
//   - authorization: every request is allowed, and Impersonate headers name the requester;
//   - the scheduler, other controllers and signers: no pod is replaced, and no certificate is issued;
//   - a kubelet's certificate requests, or their purge: store requests, with their creation times, by [Server.Put];
//   - OpenShift's controllers: put their annotations on a node yourself;
//   - a kubelet's reboot or its heartbeats: store the node with a new boot ID, or its Lease with a new time;
//   - field selectors other than a name, a namespace and a pod's node, and lists at a given resource version;
//   - watches that begin with a streamed list, dry runs, protobuf, and patches other than JSON merge patches;
//   - most validation, and its exact wording;
//   - other resources and API groups, which fail with 404. A pod may name an owner of any kind.
package openshifttest
