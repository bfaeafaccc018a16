fn main() {
    // `sqlx::migrate!` embeds this folder, and can't notice a new file by itself.
    println!("cargo::rerun-if-changed=../../migrations");
}
