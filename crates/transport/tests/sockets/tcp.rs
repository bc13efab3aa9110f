use tickwire_transport::internal::FrameStreamError;
use tickwire_transport::{ByteStream, Endpoint, FrameStream};
use tickwire_wire::{FrameError, MAX_BODY_LEN};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

pub(crate) async fn listen() -> (TcpListener, Endpoint) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = listener.local_addr().unwrap().into();
    (listener, endpoint)
}

async fn connected() -> (FrameStream, TcpStream) {
    let (listener, endpoint) = listen().await;
    let client = ByteStream::connect(&endpoint).await.unwrap();
    (FrameStream::new(client), listener.accept().await.unwrap().0)
}

/// What a reader makes of `bytes` followed by a close.
async fn read_all(bytes: &[u8]) -> Result<Vec<Vec<u8>>, FrameStreamError> {
    let (mut reader, mut writer) = connected().await;
    writer.write_all(bytes).await.unwrap();
    drop(writer);
    let (mut frames, mut frame) = (Vec::new(), Vec::new());
    while reader.recv(&mut frame).await? {
        frames.push(frame.clone());
    }
    Ok(frames)
}

#[tokio::test]
async fn a_clean_close_is_told_from_a_cut_frame() {
    let bytes = [0, 0, 0, 1, 7, 0, 0, 0, 2, 8, 9];
    assert_eq!(read_all(&bytes).await.unwrap(), [&[7][..], &[8, 9]]);
    for len in [6, 10] {
        assert!(matches!(
            read_all(&bytes[..len]).await,
            Err(FrameStreamError::Cut)
        ));
    }
}

#[tokio::test]
async fn a_bad_length_is_refused_from_its_prefix() {
    for len in [0, MAX_BODY_LEN as u32 + 1, u32::MAX] {
        let read = read_all(&len.to_be_bytes()).await;
        assert!(matches!(read, Err(FrameStreamError::Length(_))));
    }
}

#[tokio::test]
async fn the_largest_frame_passes_after_a_larger_one_is_refused() {
    let (mut client, server) = connected().await;
    let mut server = FrameStream::new(server.into());
    let (bytes, mut frame) = (vec![3; MAX_BODY_LEN + 1], Vec::new());
    let refused = client.send(&bytes).await;
    assert!(matches!(
        refused,
        Err(FrameStreamError::Length(FrameError::TooLong { .. }))
    ));
    tokio::try_join!(client.send(&bytes[1..]), server.recv(&mut frame)).unwrap();
    assert!(frame == bytes[1..]);
}

#[tokio::test]
async fn a_refused_connection_names_the_endpoint() {
    // Bound and not listening, so the port is ours and refuses.
    let holder = TcpSocket::new_v4().unwrap();
    holder.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = Endpoint::from(holder.local_addr().unwrap());
    let error = ByteStream::connect(&endpoint).await.unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with(&format!("cannot connect to {endpoint}: "))
    );
}
