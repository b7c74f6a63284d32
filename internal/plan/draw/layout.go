package draw

import (
	"cmp"
	"slices"
)

// Sizes, in pixels.
const (
	cardWidth, cardHeight = 232, 60
	cardGap               = 10
	framePad, frameTitle  = 10, 20
	columnGap, rowGap     = 28, 46
	laneWidth             = 30 // for an arrow that passes a row
	margin                = 20
)

type point struct{ x, y int }

// A slot is a place in a row: for a block, or for an arrow that passes the row.
type slot struct {
	point
	width, height int
	row           *row
	above, below  []*slot
}

type row struct {
	slots         []*slot
	width, height int
}

// A layout has the blocks in rows, each below those that stop before it.
type layout struct {
	width, height int
	blocks        []*slot
	routes        [][]*slot // by arrow, both ends included
}

// cells returns the column and row of each of the block's steps. A chain begins a row.
func (b block) cells() (cells []point, size point) {
	var at point
	for _, lane := range b.lanes {
		if len(lane) > 1 && at.x > 0 {
			at = point{0, at.y + 1}
		}
		for range lane {
			if at.x == b.columns() {
				at = point{0, at.y + 1}
			}
			cells, size = append(cells, at), point{max(size.x, at.x+1), at.y + 1}
			at.x++
		}
	}
	return cells, size
}

func (b block) size() (width, height int) {
	_, size := b.cells()
	switch {
	case b.lanes == nil: // the signal
		return 90, 30
	case !b.boxed():
		return cardWidth, cardHeight
	}
	return size.x*(cardWidth+cardGap) - cardGap + 2*framePad, size.y*(cardHeight+cardGap) - cardGap + 2*framePad + frameTitle
}

func (p *picture) layOut(minWidth, top int) *layout {
	depth := make([]int, len(p.blocks))
	for changed := true; changed; {
		changed = false
		for _, a := range p.arrows {
			if depth[a.to] <= depth[a.from] {
				depth[a.to], changed = depth[a.from]+1, true
			}
		}
	}
	rows := make([]row, slices.Max(depth)+1)
	place := func(depth, width, height int) *slot {
		r := &rows[depth]
		s := &slot{width: width, height: height, row: r}
		r.slots, r.width, r.height = append(r.slots, s), r.width+width+columnGap, max(r.height, height)
		return s
	}
	l := &layout{width: minWidth, height: top}
	for i, b := range p.blocks {
		width, height := b.size()
		l.blocks = append(l.blocks, place(depth[i], width, height))
	}
	for _, a := range p.arrows {
		route := []*slot{l.blocks[a.from]}
		for d := depth[a.from] + 1; d < depth[a.to]; d++ {
			route = append(route, place(d, laneWidth, 0))
		}
		route = append(route, l.blocks[a.to])
		for i, s := range route[1:] {
			s.above, route[i].below = append(s.above, route[i]), append(route[i].below, s)
		}
		l.routes = append(l.routes, route)
	}
	for _, r := range rows {
		l.width = max(l.width, r.width-columnGap+2*margin)
	}
	for _, r := range rows {
		r.arrange(l.width, l.height)
		l.height += r.height + rowGap
	}
	l.height += margin - rowGap
	return l
}

// arrange puts each slot as near as it can to the middle of those above it.
func (r row) arrange(width, y int) {
	wish := func(s *slot) int {
		if len(s.above) == 0 {
			return width / 2
		}
		sum := 0
		for _, a := range s.above {
			sum += a.x + a.width/2
		}
		return sum / len(s.above)
	}
	slices.SortStableFunc(r.slots, func(a, b *slot) int { return cmp.Compare(wish(a), wish(b)) })
	x, pull := 0, 0
	for _, s := range r.slots {
		s.point = point{x, y}
		pull += wish(s) - x - s.width/2
		x += s.width + columnGap
	}
	shift := min(max(pull/len(r.slots), margin), width-margin-r.width+columnGap)
	for _, s := range r.slots {
		s.x += shift
	}
}

// port is where the arrow to or from other meets s. Arrows are spread over its
// width in the order of their other ends, which are peers.
func (s *slot) port(other *slot, peers []*slot) int {
	before := 0
	for _, p := range peers {
		if p.x < other.x {
			before++
		}
	}
	return s.x + s.width*(before+1)/(len(peers)+1)
}
