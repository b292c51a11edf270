//go:build linux

package nft

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Rule is built by chaining matches onto the zero value and ending with an action.
type Rule []expr.Any

func (r Rule) and(more ...expr.Any) Rule { return slices.Concat(r, more) }

// From matches source addresses in prefix.
func (r Rule) From(prefix netip.Prefix) Rule { return r.address(12, 8, expr.CmpOpEq, prefix) }

// To matches destination addresses in prefix.
func (r Rule) To(prefix netip.Prefix) Rule { return r.address(16, 24, expr.CmpOpEq, prefix) }

// NotTo matches destination addresses outside prefix.
func (r Rule) NotTo(prefix netip.Prefix) Rule { return r.address(16, 24, expr.CmpOpNeq, prefix) }

func (r Rule) address(offset4, offset6 uint32, op expr.CmpOp, prefix netip.Prefix) Rule {
	offset := offset6
	if prefix.Addr().Is4() {
		offset = offset4
	}
	mask := net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())
	return r.masked(expr.PayloadBaseNetworkHeader, offset, mask, op, prefix.Masked().Addr().AsSlice())
}

func (r Rule) masked(base expr.PayloadBase, offset uint32, mask []byte, op expr.CmpOp, value []byte) Rule {
	size := uint32(len(mask))
	return r.and(
		&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: size},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: size, Mask: mask, Xor: make([]byte, size)},
		&expr.Cmp{Register: 1, Op: op, Data: value},
	)
}

// TCP matches any TCP segment.
func (r Rule) TCP() Rule {
	return r.and(
		&expr.Meta{Register: 1, Key: expr.MetaKeyL4PROTO},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: []byte{unix.IPPROTO_TCP}},
	)
}

// Opening matches the first segment of a TCP connection to port.
func (r Rule) Opening(port uint16) Rule {
	const flagsOffset, syn, ack = 13, 0x02, 0x10
	return r.TCP().and(
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: binary.BigEndian.AppendUint16(nil, port)},
	).masked(expr.PayloadBaseTransportHeader, flagsOffset, []byte{syn | ack}, expr.CmpOpEq, []byte{syn})
}

// Every matches one in n of the packets that get this far.
func (r Rule) Every(n int) Rule {
	return r.and(
		&expr.Numgen{Register: 1, Type: unix.NFT_NG_INCREMENTAL, Modulus: uint32(n)},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: make([]byte, 4)},
	)
}

// DNAT sends the connection to the same port of addr.
func (r Rule) DNAT(addr netip.Addr) Rule {
	return r.and(
		&expr.Immediate{Register: 1, Data: addr.AsSlice()},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: uint32(family(addr)), RegAddrMin: 1},
	)
}

// Masquerade gives the connection the outgoing interface's address. Ports are random, or two
// connections opened at once could be given the same one and lose a packet.
func (r Rule) Masquerade() Rule { return r.and(&expr.Masq{FullyRandom: true}) }

// Reset answers a TCP segment with a reset.
func (r Rule) Reset() Rule { return r.and(&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}) }

// Drop discards the packet.
func (r Rule) Drop() Rule { return r.and(&expr.Verdict{Kind: expr.VerdictDrop}) }
