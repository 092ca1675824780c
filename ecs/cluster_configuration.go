package ecs

import (
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// clusterConfiguration gives a configuration its path in a diff.
type clusterConfiguration struct{ Configuration *types.ClusterConfiguration }

// mergeConfiguration returns the whole configuration to send, which is nil if nothing changes.
func mergeConfiguration(live, want *types.ClusterConfiguration) (*types.ClusterConfiguration, []ensure.Change) {
	update := diff.Merge(clusterRules, clusterConfiguration{live}, clusterConfiguration{want})
	merged := ptr.Value(update.Patch.Configuration)
	exec, given := ptr.Value(merged.ExecuteCommandConfiguration), ptr.Value(ptr.Value(want).ExecuteCommandConfiguration)
	if exec.LogConfiguration == nil || given.LogConfiguration != nil || exec.Logging == types.ExecuteCommandLoggingOverride {
		return update.Patch.Configuration, update.Changes
	}
	// Only OVERRIDE takes a log configuration, so the live one cannot be kept.
	exec.LogConfiguration, merged.ExecuteCommandConfiguration = nil, &exec
	return &merged, diff.Compare(clusterRules, clusterConfiguration{live}, clusterConfiguration{&merged}).Changes
}

// configurationRefusals lists why ECS is expected to refuse a configuration, which may be nil.
func configurationRefusals(sent *types.ClusterConfiguration) refusals {
	const at = "configuration.executeCommandConfiguration."
	var r refusals
	exec := ptr.Value(ptr.Value(sent).ExecuteCommandConfiguration)
	override := exec.Logging == types.ExecuteCommandLoggingOverride
	r.addIf(override && exec.LogConfiguration == nil, at+"logging OVERRIDE needs a logConfiguration")
	r.addIf(!override && exec.LogConfiguration != nil, at+"logConfiguration needs logging OVERRIDE")
	return r
}
