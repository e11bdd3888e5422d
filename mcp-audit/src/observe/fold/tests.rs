use super::*;

#[test]
fn paths_are_written_from_their_roots() {
    let folder = Folder::for_container(layout::HOME, layout::WORK, "/app/node_modules/@a/server");
    assert_eq!(folder.path("/home/dev/.ssh/id_ed25519"), "$HOME/.ssh/id_ed25519");
}
