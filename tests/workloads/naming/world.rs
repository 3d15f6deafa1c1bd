// Enums, a Vec, a Box and a HashMap, each read by a function of its own.

use std::collections::HashMap;

pub enum Shape {
    Circle { radius: f64 },
    Sheet { sides: [f64; 2], weight: f64 },
}

pub struct Node {
    pub value: u64,
    pub next: Option<Box<Node>>,
}

pub struct Account {
    pub history: [u64; 9],
    pub balance: u64,
}

#[no_mangle]
pub fn weigh(shapes: &Vec<Shape>, at: usize) -> f64 {
    match &shapes[at] {
        Shape::Sheet { weight, .. } => *weight,
        Shape::Circle { .. } => 0.0,
    }
}

#[no_mangle]
pub fn second(node: &Node) -> u64 {
    node.next.as_ref().map_or(0, |next| next.value)
}

#[no_mangle]
pub fn balance(accounts: &HashMap<u64, Account>, id: u64) -> u64 {
    accounts.get(&id).map_or(0, |account| account.balance)
}
