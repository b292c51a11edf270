//go:build linux

package hostnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Owner is the protocol number that marks a route as ours, even to an agent with no config.
type Owner netlink.RouteProtocol

// Neither number is used by iproute2's rt_protos or by FRR.
const (
	VIPRoutes Owner = 211
	PodRoutes Owner = 212
)

// Route is a route in the main table.
type Route struct {
	To        netip.Prefix
	LinkIndex int
	// Via, if set, is taken to be on the link whatever the link's own subnets are.
	Via    netip.Addr
	Source netip.Addr
}

// List returns the owner's routes.
func (o Owner) List() ([]Route, error) {
	found, err := o.list()
	routes := make([]Route, len(found))
	for i, route := range found {
		routes[i] = fromKernel(route)
	}
	return routes, err
}

// Sync makes wanted the owner's only routes. One route that fails does not hold up the others.
func (o Owner) Sync(wanted []Route) error {
	found, err := o.list()
	if err != nil {
		return err
	}
	inPlace := make(map[Route]bool, len(wanted))
	for _, route := range wanted {
		inPlace[route] = false
	}
	var errs []error
	for _, kernelRoute := range found {
		route := fromKernel(kernelRoute)
		if _, ok := inPlace[route]; ok {
			inPlace[route] = true
		} else if err := netlink.RouteDel(&kernelRoute); err != nil && !errors.Is(err, unix.ESRCH) {
			errs = append(errs, fmt.Errorf("delete the route to %s: %w", route.To, err))
		} else {
			slog.Info("removed route", "to", route.To)
		}
	}
	for _, route := range wanted {
		if inPlace[route] {
			continue
		}
		if err := netlink.RouteReplace(o.toKernel(route)); err != nil {
			errs = append(errs, fmt.Errorf("add a route to %s: %w", route.To, err))
		} else {
			slog.Info("added route", "to", route.To, "source", route.Source)
		}
	}
	return errors.Join(errs...)
}

func (o Owner) list() ([]netlink.Route, error) {
	filter := &netlink.Route{Protocol: netlink.RouteProtocol(o)}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, filter, netlink.RT_FILTER_PROTOCOL)
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	return routes, nil
}

func fromKernel(route netlink.Route) Route {
	return Route{To: Prefix(route.Dst), LinkIndex: route.LinkIndex, Via: Addr(route.Gw), Source: Addr(route.Src)}
}

func (o Owner) toKernel(route Route) *netlink.Route {
	out := &netlink.Route{
		Protocol:  netlink.RouteProtocol(o),
		Dst:       IPNet(route.To),
		LinkIndex: route.LinkIndex,
		Src:       route.Source.AsSlice(),
		Scope:     netlink.SCOPE_LINK,
	}
	if route.Via.IsValid() {
		out.Gw, out.Scope, out.Flags = route.Via.AsSlice(), netlink.SCOPE_UNIVERSE, int(netlink.FLAG_ONLINK)
	}
	return out
}
