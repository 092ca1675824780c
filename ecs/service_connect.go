package ecs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/ptr"
)

// alignServiceConnect replaces both Service Connect configurations with copies that can be compared
// field by field, and returns warnings about what cannot be.
func alignServiceConnect(current, want *settings) (warnings []string) {
	if want.ServiceConnectConfiguration == nil {
		return nil
	}
	live, given := ptr.Value(current.ServiceConnectConfiguration), *want.ServiceConnectConfiguration
	current.ServiceConnectConfiguration, want.ServiceConnectConfiguration = &live, &given

	// Turning it off discards its settings, so there is nothing to keep or to compare.
	if !given.Enabled {
		live, given = types.ServiceConnectConfiguration{Enabled: live.Enabled}, types.ServiceConnectConfiguration{}
		return nil
	}

	// A namespace's ARN holds an ID and no name, so only Cloud Map could match the two.
	namespace := ptr.Value(live.Namespace)
	if live.Enabled && namespace != "" && ptr.Value(given.Namespace) != "" && ecsapi.IsARN(namespace) != ecsapi.IsARN(*given.Namespace) {
		given.Namespace = nil
		warnings = []string{"serviceConnectConfiguration.namespace is left as it is: ECS has it as " + namespace +
			", and a name cannot be compared with an ARN; give the namespace in the same form as ECS to manage it"}
	}

	live.Services = slices.Clone(live.Services)
	for _, wanted := range given.Services {
		for i := range live.Services {
			if ptr.Value(live.Services[i].PortName) == ptr.Value(wanted.PortName) {
				dropDerivedNames(&live.Services[i], wanted, namespace)
			}
		}
	}
	return warnings
}

// dropDerivedNames unsets the names that ECS has derived, where want leaves them to ECS too.
func dropDerivedNames(live *types.ServiceConnectService, want types.ServiceConnectService, namespace string) {
	discovery := cmp.Or(ptr.Value(live.DiscoveryName), ptr.Value(live.PortName))
	if want.DiscoveryName == nil && discovery == ptr.Value(live.PortName) {
		live.DiscoveryName = nil
	}
	live.ClientAliases = slices.Clone(live.ClientAliases)
	for i, alias := range live.ClientAliases {
		domain, derived := strings.CutPrefix(ptr.Value(alias.DnsName), discovery+".")
		spelledOut := slices.ContainsFunc(want.ClientAliases, func(a types.ServiceConnectClientAlias) bool {
			return ptr.Value(a.Port) == ptr.Value(alias.Port) && a.DnsName != nil
		})
		if derived && !spelledOut && (domain == namespace || ecsapi.IsARN(namespace) || namespace == "") {
			live.ClientAliases[i].DnsName = nil
		}
	}
}
