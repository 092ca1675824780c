package ecs

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/ptr"
)

// Templates and generated files often leave blanks: an empty string, a port of 0, an item with no members.
// A blank means "unset", but ECS refuses some and drops others, so they are not sent.

// edited returns a copy of the list, with edit applied to each item. A nil list stays nil.
func edited[T any](list []T, edit func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		edit(&list[i])
	}
	return list
}

// omitZero unsets the fields that point at a zero value.
func omitZero[T comparable](fields ...**T) {
	for _, field := range fields {
		*field = ptr.IfSet(ptr.Value(*field))
	}
}

// withoutEmptyItems returns the list itself if it has no zero item.
func withoutEmptyItems[T comparable](list []T) []T {
	var empty T
	if !slices.Contains(list, empty) {
		return list
	}
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return item == empty })
}

// omitContainerBlanks leaves out the empty items of the lists whose items have no required member.
func omitContainerBlanks(c *types.ContainerDefinition) {
	c.PortMappings, c.SystemControls, c.VolumesFrom = withoutEmptyItems(c.PortMappings), withoutEmptyItems(c.SystemControls), withoutEmptyItems(c.VolumesFrom)
}

func omitVolumeBlanks(v *types.Volume) {
	if v.Host != nil {
		v.Host = new(*v.Host)
		omitZero(&v.Host.SourcePath)
	}
	if v.EfsVolumeConfiguration != nil {
		v.EfsVolumeConfiguration = new(*v.EfsVolumeConfiguration)
		omitZero(&v.EfsVolumeConfiguration.TransitEncryptionPort)
	}
}
