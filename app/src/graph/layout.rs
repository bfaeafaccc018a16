//! Where cards go: left to right, each in the column after its last parent.

use headrace_api::workflow::Point;

use super::links::Links;

pub const CARD_WIDTH: i32 = 220;
pub const CARD_HEIGHT: i32 = 56;
pub const COLUMN_GAP: i32 = 84;
const COLUMN_STEP: i32 = CARD_WIDTH + COLUMN_GAP;
const ROW_STEP: i32 = CARD_HEIGHT + 40;

/// A position for every node. Those that have one keep it, and the others go around them.
pub fn arrange(links: &Links, fixed: &[Option<Point>]) -> Vec<Point> {
    let mut placed = fixed.to_vec();
    let is_automatic = fixed.iter().all(Option::is_none);
    for column in links.columns() {
        let wish =
            |node: usize| beside_parents(links.parents(node).iter().filter_map(|&p| placed[p]));
        let unplaced = column.into_iter().filter(|&node| placed[node].is_none());
        let mut wishes: Vec<_> = unplaced.map(|node| (node, wish(node))).collect();
        wishes.sort_by_key(|(_, wish)| wish.y);
        let rows = spread(wishes.iter().map(|(_, wish)| wish.y));
        for ((node, wish), y) in wishes.into_iter().zip(rows) {
            let spot = if is_automatic { Point { y, ..wish } } else { free_spot(wish, &placed) };
            placed[node] = Some(spot);
        }
    }
    placed.into_iter().map(Option::unwrap_or_default).collect()
}

fn beside_parents(parents: impl Iterator<Item = Point>) -> Point {
    let parents: Vec<Point> = parents.collect();
    let Some(rightmost) = parents.iter().map(|parent| parent.x).max() else {
        return Point::default();
    };
    let heights: i64 = parents.iter().map(|parent| i64::from(parent.y)).sum();
    Point { x: rightmost.saturating_add(COLUMN_STEP), y: (heights / parents.len() as i64) as i32 }
}

/// Moves rising heights a row apart, centring each crowd on where its members wished to be.
fn spread(wishes: impl Iterator<Item = i32>) -> Vec<i32> {
    struct Crowd {
        size: i64,
        wishes: i64,
    }
    let step = i64::from(ROW_STEP);
    let top = |crowd: &Crowd| crowd.wishes / crowd.size - (crowd.size - 1) * step / 2;
    let mut crowds: Vec<Crowd> = Vec::new();
    for wish in wishes {
        let mut crowd = Crowd { size: 1, wishes: wish.into() };
        while let Some(above) = crowds.pop_if(|above| top(above) + above.size * step > top(&crowd))
        {
            crowd = Crowd { size: above.size + crowd.size, wishes: above.wishes + crowd.wishes };
        }
        crowds.push(crowd);
    }
    let rows = crowds.iter().flat_map(|crowd| (0..crowd.size).map(|row| top(crowd) + row * step));
    rows.map(|y| y as i32).collect()
}

/// The first spot at or below `wish` where a card covers no other.
fn free_spot(wish: Point, placed: &[Option<Point>]) -> Point {
    let in_column =
        placed.iter().flatten().filter(|card| card.x.abs_diff(wish.x) < CARD_WIDTH as u32);
    let mut heights: Vec<i32> = in_column.map(|card| card.y).collect();
    heights.sort_unstable();
    let below = |y: i32, taken: i32| {
        if y.abs_diff(taken) < ROW_STEP as u32 { taken.saturating_add(ROW_STEP) } else { y }
    };
    Point { y: heights.into_iter().fold(wish.y, below), ..wish }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arranged(parents: &[&[usize]], fixed: &[(usize, Point)]) -> Vec<(i32, i32)> {
        let links = Links::from_parents(parents.iter().map(|list| list.to_vec()).collect());
        let mut positions = vec![None; parents.len()];
        fixed.iter().for_each(|&(node, point)| positions[node] = Some(point));
        arrange(&links, &positions).into_iter().map(|point| (point.x, point.y)).collect()
    }

    #[test]
    fn a_diamond_is_symmetric() {
        let (column, half_row) = (COLUMN_STEP, ROW_STEP / 2);
        assert_eq!(
            arranged(&[&[], &[0], &[0], &[1, 2]], &[]),
            [(0, 0), (column, -half_row), (column, half_row), (2 * column, 0)]
        );
    }

    #[test]
    fn a_new_node_goes_beside_its_parent_and_below_what_is_there() {
        let fixed = [(0, Point { x: 40, y: 8 }), (1, Point { x: 400, y: 16 })];
        assert_eq!(
            arranged(&[&[], &[0], &[0]], &fixed),
            [(40, 8), (400, 16), (40 + COLUMN_STEP, 16 + ROW_STEP)]
        );
    }

    #[test]
    fn in_every_graph_of_five_nodes_edges_run_rightwards_and_no_cards_overlap() {
        let edges: Vec<_> = (0..5).flat_map(|to| (0..to).map(move |from| (from, to))).collect();
        for chosen in 0..1 << edges.len() {
            let mut parents = vec![Vec::new(); 5];
            for (_, &(from, to)) in
                edges.iter().enumerate().filter(|(bit, _)| chosen >> bit & 1 == 1)
            {
                parents[to].push(from);
            }
            let at = arranged(&parents.iter().map(Vec::as_slice).collect::<Vec<_>>(), &[]);
            for &(a, b) in &edges {
                assert!(
                    at[a].0 != at[b].0 || (at[a].1 - at[b].1).abs() > CARD_HEIGHT,
                    "{parents:?}"
                );
                assert!(!parents[b].contains(&a) || at[a].0 + CARD_WIDTH < at[b].0, "{parents:?}");
            }
        }
    }
}
