package openshift

import (
	"context"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/rolling"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// lockName is the Lease in kube-system that a maintenance holds. Every release must use the same Lease.
const lockName = "ensure-maintenance"

func leaseTarget(namespace, name string) kube.Target {
	return kube.Target{API: "/apis/coordination.k8s.io/v1", Namespace: namespace, Resource: "leases", Name: name}
}

func (f *fleet) ReadLock(ctx context.Context) (rolling.Hold, rolling.WriteLock, error) {
	var live coordinationv1.Lease
	if _, err := f.api.Get(ctx, leaseTarget(metav1.NamespaceSystem, lockName), &live); err != nil {
		return rolling.Hold{}, nil, err
	}
	hold := rolling.Hold{
		Holder: ptr.Value(live.Spec.HolderIdentity), Renewed: ptr.Value(live.Spec.RenewTime).Time,
		Duration: time.Duration(ptr.Value(live.Spec.LeaseDurationSeconds)) * time.Second,
	}
	return hold, func(ctx context.Context, next rolling.Hold) converge.Outcome { return f.writeLock(ctx, &live, next) }, nil
}

// writeLock creates, changes or deletes the Lease. live has no resource version if the Lease does not exist.
func (f *fleet) writeLock(ctx context.Context, live *coordinationv1.Lease, next rolling.Hold) converge.Outcome {
	target := leaseTarget(metav1.NamespaceSystem, lockName)
	if next.Holder == "" {
		unchanged := &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion}
		return f.api.Write(ctx, http.MethodDelete, target, metav1.DeleteOptions{Preconditions: unchanged}, nil)
	}
	lease := coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: lockName, ResourceVersion: live.ResourceVersion},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &next.Holder, RenewTime: new(metav1.NewMicroTime(next.Renewed)), LeaseDurationSeconds: new(int32(next.Duration.Seconds())),
		},
	}
	method := http.MethodPatch // a PUT can create a Lease, and so could bring back a lock that was removed
	if live.ResourceVersion == "" {
		method, target.Name = http.MethodPost, ""
	}
	return f.api.Write(ctx, method, target, lease, new(coordinationv1.Lease))
}
