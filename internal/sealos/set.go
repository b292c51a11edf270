package sealos

import "slices"

// Set is the images that a cluster has pinned, one for each name and architecture.
type Set []Image

// Find returns nil for an image that is not pinned.
func (s Set) Find(name, arch string) *Image {
	return s.first(func(image Image) bool { return image.Name == name && image.Arch == arch })
}

// Named is Find for any architecture.
func (s Set) Named(name string) *Image {
	return s.first(func(image Image) bool { return image.Name == name })
}

// TypeOf is empty for an image that is not pinned.
func (s Set) TypeOf(name string) Type {
	if found := s.Named(name); found != nil {
		return found.Type
	}
	return ""
}

// Rootfs is nil in a cluster that runs Slipway's own image.
func (s Set) Rootfs(arch string) *Image {
	return s.first(func(image Image) bool { return image.Type == Rootfs && image.Arch == arch })
}

// HasRootfs is true whatever its architecture.
func (s Set) HasRootfs() bool {
	return s.first(func(image Image) bool { return image.Type == Rootfs }) != nil
}

func (s Set) first(matches func(Image) bool) *Image {
	if i := slices.IndexFunc(s, matches); i >= 0 {
		return &s[i]
	}
	return nil
}

// With returns the set with an image in place of any of its name and architecture.
func (s Set) With(image Image) Set {
	return append(slices.DeleteFunc(slices.Clone(s), func(old Image) bool { return old.Name == image.Name && old.Arch == image.Arch }), image)
}
