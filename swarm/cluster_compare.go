package swarm

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// clusterUpdate is a whole spec to send, and all that it changes.
type clusterUpdate struct {
	spec    engine.Spec
	changes []ensure.Change
	rotates bool
}

// compareCluster computes its changes from the spec that is sent, so the two cannot disagree.
func compareCluster(live engine.ClusterInfo, want ClusterSpec, ca signingCA) (clusterUpdate, error) {
	next := withSettings(live.Spec, want)
	var changes []ensure.Change
	next.Labels, changes = want.labels().apply(live.Spec.Labels)
	changes = append(changes, settingChanges(live.Spec, next)...)
	changes = append(changes, unlockKeyChanges(live.Spec, next)...)
	rotation, err := ca.apply(live, &next.CAConfig)
	return clusterUpdate{spec: next, changes: append(changes, rotation...), rotates: len(rotation) > 0}, err
}

// withSettings returns spec with each setting that want gives, except for the labels and the root.
func withSettings(spec engine.Spec, want ClusterSpec) engine.Spec {
	if want.TaskHistoryRetentionLimit != nil {
		spec.Orchestration.TaskHistoryRetentionLimit = new(int64(*want.TaskHistoryRetentionLimit))
	}
	raft := &spec.Raft
	raft.SnapshotInterval = cmp.Or(unsigned(want.SnapshotInterval), raft.SnapshotInterval)
	raft.LogEntriesForSlowFollowers = cmp.Or(unsigned(want.LogEntriesForSlowFollowers), raft.LogEntriesForSlowFollowers)
	raft.ElectionTick = cmp.Or(want.ElectionTick, raft.ElectionTick)
	raft.HeartbeatTick = cmp.Or(want.HeartbeatTick, raft.HeartbeatTick)
	if want.KeepOldSnapshots != nil {
		raft.KeepOldSnapshots = new(unsigned(*want.KeepOldSnapshots))
	}
	spec.Dispatcher.HeartbeatPeriod = cmp.Or(want.DispatcherHeartbeatPeriod, spec.Dispatcher.HeartbeatPeriod)
	spec.CAConfig.NodeCertExpiry = cmp.Or(want.NodeCertExpiry, spec.CAConfig.NodeCertExpiry)
	if want.CAForceRotate != nil {
		spec.CAConfig.ForceRotate = unsigned(*want.CAForceRotate)
	}
	if want.AutolockManagers != nil {
		spec.EncryptionConfig.AutoLockManagers = *want.AutolockManagers
	}

	if want.ExternalCAs != nil {
		wanted := spec
		wanted.CAConfig.ExternalCAs = externalCAs(want.ExternalCAs)
		// Equal CAs keep their stored spelling.
		if len(settingChanges(spec, wanted)) > 0 {
			return wanted
		}
	}
	return spec
}

func externalCAs(wanted []ExternalCA) []*engine.ExternalCA {
	var cas []*engine.ExternalCA
	for _, ca := range wanted {
		sent := &engine.ExternalCA{Protocol: engine.ExternalCAProtocolCFSSL, URL: ca.URL, Options: ca.Options}
		if certificate, err := parseCertificate(ca.CACert); err == nil {
			sent.CACert = encodeCertificate(certificate)
		}
		cas = append(cas, sent)
	}
	return cas
}

// passwordPath ends the path of an external CA's password.
const passwordPath = "].password"

func settingChanges(live, next engine.Spec) []ensure.Change {
	changes := diff.Texts(settings(live), settings(next))
	for i, change := range changes {
		if strings.HasSuffix(change.Path, passwordPath) {
			changes[i] = secretChange(change.Path, change.Action)
		}
	}
	return changes
}

// settings returns the text of each setting, by its path.
func settings(spec engine.Spec) map[string]string {
	texts := map[string]string{
		"snapshotInterval":           fmt.Sprint(spec.Raft.SnapshotInterval),
		"logEntriesForSlowFollowers": fmt.Sprint(spec.Raft.LogEntriesForSlowFollowers),
		"electionTick":               fmt.Sprint(spec.Raft.ElectionTick),
		"heartbeatTick":              fmt.Sprint(spec.Raft.HeartbeatTick),
		"dispatcherHeartbeatPeriod":  spec.Dispatcher.HeartbeatPeriod.String(),
		"nodeCertExpiry":             spec.CAConfig.NodeCertExpiry.String(),
		"caForceRotate":              fmt.Sprint(spec.CAConfig.ForceRotate),
		"autolockManagers":           fmt.Sprint(spec.EncryptionConfig.AutoLockManagers),
	}
	if limit := spec.Orchestration.TaskHistoryRetentionLimit; limit != nil {
		texts["taskHistoryRetentionLimit"] = fmt.Sprint(*limit)
	}
	if keep := spec.Raft.KeepOldSnapshots; keep != nil {
		texts["keepOldSnapshots"] = fmt.Sprint(*keep)
	}
	for i, ca := range spec.CAConfig.ExternalCAs {
		item := "externalCAs[" + strconv.Itoa(i)
		shown, password := splitPassword(ptr.Value(ca).URL)
		texts[item+"].url"] = shown
		if password != "" {
			texts[item+passwordPath] = password
		}
		if root := fingerprint(ptr.Value(ca).CACert); root != "" {
			texts[item+"].caCert"] = root
		}
		for key, value := range ptr.Value(ca).Options {
			texts[item+"].options["+key+"]"] = value
		}
	}
	return texts
}

// withheld stands in a URL for its password, as in package url.
const withheld = "xxxxx"

// splitPassword returns a URL that is safe to show, and the password that it had. A user name
// without a password is treated as a password.
func splitPassword(text string) (shown, password string) {
	u, err := url.Parse(text)
	if err != nil || u.User == nil {
		return text, ""
	}
	if password, ok := u.User.Password(); ok {
		return u.Redacted(), password
	}
	password, u.User = u.User.Username(), url.User(withheld)
	return u.String(), password
}

func unlockKeyChanges(live, next engine.Spec) []ensure.Change {
	switch was, is := live.EncryptionConfig.AutoLockManagers, next.EncryptionConfig.AutoLockManagers; {
	case is == was:
		return nil
	case is:
		return []ensure.Change{secretChange("unlockKey", ensure.Created)}
	default:
		return []ensure.Change{secretChange("unlockKey", ensure.Removed)}
	}
}

// creationOnlyWarnings names each difference in what a swarm takes only when it is created.
func creationOnlyWarnings(live engine.ClusterInfo, want ClusterSpec) []string {
	var warnings []string
	if len(want.DefaultAddrPool) > 0 && !slices.Equal(mapSlice(live.DefaultAddrPool, canonical), mapSlice(want.DefaultAddrPool, canonical)) {
		warnings = append(warnings, creationOnly("defaultAddrPool", live.DefaultAddrPool, want.DefaultAddrPool))
	}
	if size := int(live.SubnetSize); want.SubnetSize != 0 && want.SubnetSize != size {
		warnings = append(warnings, creationOnly("subnetSize", size, want.SubnetSize))
	}
	if port := int(live.DataPathPort); want.DataPathPort != 0 && want.DataPathPort != port {
		warnings = append(warnings, creationOnly("dataPathPort", port, want.DataPathPort))
	}
	return warnings
}

func creationOnly[T any](field string, live, want T) string {
	return fmt.Sprintf("%s: stays %v, not %v, because it can be set only when the swarm is created", field, live, want)
}
