//! ChaCha20-Poly1305 under one key, from either of two libraries.
//!
//! `open` takes data that ends in its tag. After a failure its content is unspecified.

#[cfg(all(feature = "ring", not(target_family = "wasm")))]
pub(crate) use self::fast::Cipher;
#[cfg(any(not(feature = "ring"), target_family = "wasm"))]
pub(crate) use self::portable::Cipher;

pub(crate) const TAG_LEN: usize = 16;

const NEVER_TOO_LONG: &str = "only a message of 256 GiB is refused";

pub(crate) fn counter_nonce(counter: u64) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&counter.to_be_bytes());
    nonce
}

#[cfg(any(test, not(feature = "ring"), target_family = "wasm"))]
mod portable {
    use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};

    use super::{NEVER_TOO_LONG, TAG_LEN};

    #[derive_where::derive_where(Debug)]
    #[derive_where(skip_inner)]
    pub(crate) struct Cipher(ChaCha20Poly1305);

    impl Cipher {
        pub(crate) fn new(key: &[u8; 32]) -> Self {
            Self(ChaCha20Poly1305::new(key.into()))
        }

        pub(crate) fn seal(&self, nonce: [u8; 12], aad: &[u8], data: &mut [u8]) -> [u8; TAG_LEN] {
            self.0
                .encrypt_inout_detached(&nonce.into(), aad, data.into())
                .expect(NEVER_TOO_LONG)
                .into()
        }

        pub(crate) fn open<'a>(
            &self,
            nonce: [u8; 12],
            aad: &[u8],
            sealed: &'a mut [u8],
        ) -> Option<&'a mut [u8]> {
            let (data, tag) = sealed.split_last_chunk_mut::<TAG_LEN>()?;
            self.0
                .decrypt_inout_detached(&nonce.into(), aad, (&mut *data).into(), &(*tag).into())
                .ok()?;
            Some(data)
        }
    }
}

#[cfg(all(feature = "ring", not(target_family = "wasm")))]
mod fast {
    use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
    use zeroize::Zeroizing;

    use super::{NEVER_TOO_LONG, TAG_LEN};

    /// `ring`'s own key has room for any algorithm, and so takes half a kilobyte. Making one for each
    /// message costs less than fetching it from memory.
    #[derive_where::derive_where(Debug)]
    #[derive_where(skip_inner)]
    pub(crate) struct Cipher(Zeroizing<[u8; 32]>);

    impl Cipher {
        pub(crate) fn new(key: &[u8; 32]) -> Self {
            Self(Zeroizing::new(*key))
        }

        /// "Less safe" in that the caller counts the nonces.
        #[inline]
        fn key(&self) -> LessSafeKey {
            let key = UnboundKey::new(&CHACHA20_POLY1305, &*self.0);
            LessSafeKey::new(key.expect("the key is 32 bytes"))
        }

        pub(crate) fn seal(&self, nonce: [u8; 12], aad: &[u8], data: &mut [u8]) -> [u8; TAG_LEN] {
            let nonce = Nonce::assume_unique_for_key(nonce);
            let sealed = (self.key()).seal_in_place_separate_tag(nonce, Aad::from(aad), data);
            let mut tag = [0; TAG_LEN];
            tag.copy_from_slice(sealed.expect(NEVER_TOO_LONG).as_ref());
            tag
        }

        pub(crate) fn open<'a>(
            &self,
            nonce: [u8; 12],
            aad: &[u8],
            sealed: &'a mut [u8],
        ) -> Option<&'a mut [u8]> {
            let nonce = Nonce::assume_unique_for_key(nonce);
            self.key().open_in_place(nonce, Aad::from(aad), sealed).ok()
        }
    }
}

#[cfg(all(test, feature = "ring"))]
mod tests {
    use super::*;

    #[test]
    fn each_implementation_opens_what_the_other_seals_and_nothing_else() {
        let (fast, portable) = (fast::Cipher::new(&[7; 32]), portable::Cipher::new(&[7; 32]));
        for len in 0..200 {
            let (nonce, plain) = (counter_nonce(len), vec![len as u8; len as usize]);
            let (mut one, mut other) = (plain.clone(), plain.clone());
            let tag = fast.seal(nonce, b"header", &mut one);
            assert_eq!(
                (portable.seal(nonce, b"header", &mut other), &other),
                (tag, &one)
            );
            one.extend(tag);
            assert_eq!(
                fast.open(nonce, b"header", &mut one.clone()).unwrap(),
                plain
            );
            assert_eq!(
                portable.open(nonce, b"header", &mut one.clone()).unwrap(),
                plain
            );
            assert!(fast.open(nonce, b"headex", &mut one).is_none());
        }
    }
}
